import pytest

from pseudoformer_mm.formats.ids import match_ids


@pytest.mark.parametrize(
    ('names', 'known', 'expected'),
    [
        (['day 2/a.mp4', r'C:\clips\b.mp4'], ['a', 'b'], {'day 2/a.mp4': 'a', r'C:\clips\b.mp4': 'b'}),
        (['a'], ['day 2/a'], {'a': 'day 2/a'}),
        (['day 1/a'], ['day 2/a'], {}),
        (['day 1/a', 'day 2/a'], ['a'], {}),
        (['a'], ['day 1/a', 'day 2/a'], {}),
        (['day 1/a', 'a'], ['a'], {'a': 'a'}),
    ],
)
def test_a_folder_on_one_side_is_overlooked_where_that_leaves_no_doubt(names, known, expected):
    assert match_ids(names, known) == expected
