"""The page in Chromium, as a user works it."""

import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from pseudoformer_mm.formats.annotations import read_annotations
from pseudoformer_mm.segments import Segments

from ..video.planted import draw_scene, write_video

pytestmark = pytest.mark.slow
TAGGER = '--videos', 'clips', '--labels', 'tags.csv'


def rows(path='tags.review.csv'):
    return {name: set(video.rows()) for name, video in read_annotations(path).videos.items()}


@contextmanager
def reviewing(*arguments, port=0):
    """The command in a process of its own, which is killed at the end. Yields its address."""
    command = [sys.executable, '-m', 'pseudoformer_mm', 'review', *map(str, arguments), '--port', str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield next(found[0] for line in process.stdout if (found := re.search(r'http://\S+', line)))
        finally:
            process.kill()


def test_from_an_empty_sheet_through_tagging_training_correcting_and_training_again(
    tmp_path, monkeypatch, make_config, open_tab
):
    monkeypatch.chdir(tmp_path)
    Path('tags.csv').write_text('video,labels\n')
    Path('clips').mkdir()
    rng, actions = np.random.default_rng(0), ['move left', 'shake'] * 3
    for number, action in enumerate(actions):
        write_video(Path(f'clips/v{number}.mp4'), draw_scene(rng, (64, 48), 8, 4, [(action, 1, 3)]), 8)
    backbone, weights = make_config()
    short = ['weak.train_cfg.max_epochs=12', 'train_cfg.max_epochs=8']

    def train():
        tab.press('t', 'Enter')
        tab.page.wait_for_function('training.status.share > 0 || training.status.state == "failed"', timeout=600_000)
        tab.page.wait_for_function('/done|failed/.test(byId("step").textContent)', timeout=600_000, polling=500)
        assert tab['step'] == 'Training is done.', tab['lines']
        scores = [row.locator('td, th').all_inner_texts() for row in tab.page.locator('#scores tr').all()]
        tab.press('Escape').page.wait_for_function('document.activeElement === document.body')
        return scores

    with reviewing(*TAGGER, '--backbone', backbone, '--weights', weights, '--cfg-options', *short) as url:
        tab = open_tab(url).name_class('move left').name_class('shake')
        tab.press(*['1', 'Enter', '2', 'Enter'] * 3).saved()
        assert rows() == {f'v{number}': {(action, None, None)} for number, action in enumerate(actions)}
        assert train()[:2] == [['', 'now'], ['Learned from', 'tags (6 videos)']]

        timed = []
        tab.press('m')
        for _ in range(2):
            assert 'first timed video of' in tab['why']
            timed.append(tab['name'])
            tab.press('Shift+ArrowRight', 'a', *['Shift+ArrowRight'] * 2, 'o', 'Enter').saved()
        assert [rows()[name] for name in timed] == [{(actions[int(name[1])], 1, 3)} for name in timed]
        assert train()[:2] == [
            ['', 'before', 'after'], ['Learned from', 'tags (6 videos)', 'tags (4 videos) and segments (2 videos)'],
        ]  # fmt: skip
        assert tab['name'] not in timed and Path('tags.csv').read_text() == 'video,labels\n'


def test_only_what_the_user_confirms_is_saved(trained, serve, open_tab, monkeypatch):
    monkeypatch.chdir(trained.folder)
    Path('tags.csv').write_text('video,labels,subset\ntrain_000,action_0;action_1,train\ntest_000,action_0,test\n')
    server = serve(trained.config, '--work-dir', trained.work, '--cfg-options', 'data.annotations=tags.csv')
    # In place of the tiny model's own events, which any change to training would move.
    found = Segments.of([[1, 2], [3, 4], [5, 6], [6.5, 7]], ['action_0', 'action_1', 'action_0', 'action_2'])
    monkeypatch.setattr(server.project.trained, 'events', lambda *_: found)
    tab, tags = open_tab(server.url), {('action_0', None, None), ('action_1', None, None)}
    assert 'left unused' in tab['warning'] and tab.page.locator('.signal canvas').is_visible()
    assert [tab.page.locator(bars).count() for bars in ('.found .bar', '.suggested')] == [4, 3]
    tab.press('ArrowDown', 'ArrowDown', 'ArrowDown', 'Delete').saved()
    assert not Path('tags.review.csv').exists()

    tab.drag(1.98, 2.48).saved()
    assert rows()['train_000'] == {('action_0', 1, 2.5), *tags}
    tab.page.reload()
    tab.page.wait_for_selector('main')
    assert tab.page.locator('.own .bar').all_inner_texts() == ['action_0', 'action_1']
    tab.drag(1.5, 1).drag(6, 7).press('3', 'Escape').saved()
    assert rows()['train_000'] == {('action_0', 0.5, 2), ('action_2', 6, 7), ('action_2', None, None), *tags}
    tab.press('z', 'z', 'z', 'Shift+Z', 'Enter').saved()
    assert rows()['train_000'] == {('action_0', 0.5, 2), ('action_1', 3, 4)}

    tab.press('/').page.keyboard.type('test_000\n')
    assert 'never for training' in tab.press()['why'] and not tab.page.locator('.suggested').count()
    tab.press(' ').page.wait_for_function('player.time > 0.3')
    tab.press(' ', 's', 'ArrowRight', 'ArrowRight', 'p', 'Escape', '2', 'Enter')
    assert 'No event of action_1' in tab['hint']
    tab.press('Enter').saved()
    assert rows()['test_000'] == {('action_0', 0.5, None), ('action_1', None, None)}


def test_a_second_tab_and_a_killed_server_lose_nothing_and_names_stay_text(clips, open_tab):
    name, label = '<img src=x onerror=alert(1)> #1 & é%20', '=<b>x</b>'
    Path('clips/a.mp4').rename(f'clips/{name}.mp4')
    Path('tags.csv').write_text('video,labels\nb,x\nc,y\n')
    with reviewing(*TAGGER) as url:
        first, second = open_tab(url), open_tab(url)
        first.page.wait_for_function('player.ready')
        first.name_class(label).press('3').saved()
        assert first['name'] == name and not first.page.locator('img, b').count()
        second.press('1').saved()
        assert 'changed elsewhere' in second['hint'] and rows() == {name: {(label, None, None)}}
        second.press('z').saved()
        assert rows() == {name: {('x', None, None)}}
    second.press('2').page.wait_for_selector('#saving.alert')
    second.page.on('dialog', lambda dialog: dialog.accept())
    second.page.goto('about:blank')
    with reviewing(*TAGGER, port=url.split(':')[2].strip('/')):
        second.page.goto(url)
        second.page.wait_for_selector('text=Saved in tags.review.csv')
    assert rows() == {name: {('x', None, None), ('y', None, None)}}


def test_5000_videos_draw_only_the_entries_in_view(clips, serve, open_tab):
    Path('tags.csv').write_text('video,labels\n' + ''.join(f'video {n},x\n' for n in range(5000)))
    tab = open_tab(serve(*TAGGER).url + '#list=all&video=video+4321')
    assert tab['name'] == 'video 4321' and 'is not in clips' in tab['why']
    assert tab.page.locator('#entries a').count() < 40 and tab.page.locator('[aria-current=true]').is_visible()
    tab.page.click('#entries a[title="video 4320"]')
    tab.page.wait_for_selector('h2:text("video 4320")')
    tab.page.set_viewport_size(dict(width=375, height=700))
    assert tab.page.evaluate('document.documentElement.scrollWidth') == 375
