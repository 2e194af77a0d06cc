import pytest

from pseudoformer_mm.progress import JSON_PROGRESS_VARIABLE, create_progress_bar, parse_progress_record


def run_progress_bar(**options):
    assert list(create_progress_bar(range(2), desc='Counting', mininterval=0, **options)) == [0, 1]


def test_nothing_is_printed_without_a_terminal(capsys):
    run_progress_bar()
    assert capsys.readouterr() == ('', '')


def test_each_update_is_a_record_on_stderr(monkeypatch, capsys):
    monkeypatch.setenv(JSON_PROGRESS_VARIABLE, '1')
    run_progress_bar(leave=False)
    output = capsys.readouterr()
    records = [parse_progress_record(line) for line in output.err.splitlines()]
    assert records[:3] == [('Counting', 0.0), ('Counting', 0.5), ('Counting', 1.0)]
    assert output.out == ''


def test_a_disabled_bar_prints_no_records(monkeypatch, capsys):
    monkeypatch.setenv(JSON_PROGRESS_VARIABLE, '1')
    run_progress_bar(enabled=False)
    assert capsys.readouterr() == ('', '')


@pytest.mark.parametrize('line', ['', 'Training the weak branch', 'progress: slow', 'progress: 3', 'progress: {}'])
def test_other_lines_are_not_records(line):
    assert parse_progress_record(line) is None
