import os

from pseudoformer_mm.formats.files import write_json


def test_writing_over_a_link_leaves_its_target(tmp_path):
    (tmp_path / 'shared.json').write_text('0')
    (tmp_path / 'mine.json').symlink_to(tmp_path / 'shared.json')
    write_json(tmp_path / 'mine.json', 1)
    assert [(tmp_path / name).read_text() for name in ('shared.json', 'mine.json')] == ['0', '1\n']


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / 'pipe')
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_json(pipe, 1)
        assert reader.read() == '1\n' and pipe.is_fifo()
