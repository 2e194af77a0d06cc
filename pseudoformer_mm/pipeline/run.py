"""The stages in order: extraction, the weak branch, fusion, the full branch. Each reads the files of those before."""

from contextlib import ExitStack, redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.dist import is_main_process, master_only

from ..datasets.checks import Findings, check, check_headers
from ..datasets.sharing import sharing
from ..datasets.supervision import listed_kinds
from ..errors import UserError, counted, examples, format_missing, warn_of
from ..evaluation import Protocol
from ..evaluation.self_check import summary
from ..formats.annotations import as_sources
from ..formats.files import read_json
from ..formats.outputs import check_result_file
from ..formats.results import write_results
from ..segments import Calibration, ShortList
from . import distributed, work_dir
from .as_trained import AsTrained
from .checks import check_last, check_stages, check_trained
from .configs import build_runner, fits, learned_from, testing_config, training_config
from .continuing import continued, keep_last
from .extraction import extract
from .fingerprints import code, fingerprint
from .labels import fuse, tags_of, timed_examples
from .model_file import ModelFile, amend, for_detection, load_weights, marks_of, read_trained, read_versioned
from .record import record
from .self_check import calibrate, folders_of_check, self_check
from .stages import Stage, split_stages

SPLITS = 'train', 'val', 'test'
say = master_only(print)


class Pipeline:
    def __init__(self, cfg: Config) -> None:
        self.cfg, self.source, self.store = cfg.to_dict(), cfg.filename, dict[Any, Any]()
        randomness = self.cfg.get('randomness') or {}
        if unknown := randomness.keys() - {'seed', 'deterministic', 'diff_rank_seed'}:
            raise UserError(f"The config's randomness has no option {examples(unknown)}. Use seed or deterministic.")
        self.cfg['randomness'] = dict(
            seed=randomness.get('seed') or 0, deterministic=bool(randomness.get('deterministic'))
        )
        distributed.start(self.cfg.get('launcher', 'none'), **self.cfg.get('env_cfg', {}).get('dist_cfg', {}))
        with sharing(self.store):
            self.stages = split_stages(self.cfg)
        self.resume, self.closing = self.cfg.get('resume'), ExitStack()
        if self.resume is True and self._is_checkpoint(self.cfg.get('load_from')):  # As mmaction2's own tools say it.
            self.resume = self.cfg.pop('load_from')
            with sharing(self.store):
                self.stages = split_stages(self.cfg)

    def check(self) -> Findings:
        """Every problem of every stage. No features are stored."""
        with sharing(self.store):
            found = check_stages(self.stages)
            for stage in self.stages:
                with found.collecting():
                    check_headers(stage.data, found)
        return found

    def train(self) -> dict[str, dict[str, float]]:
        """Run all stages. Returns each stage's test metrics."""
        if isinstance(self.resume, str) and not self._is_checkpoint(self.resume):
            raise UserError(
                f'{self.resume} is not an epoch_N.pth of the run in {self.cfg["work_dir"]}. Give its own --work-dir; '
                'to start a new run from its weights, set load_from.'
            )
        self._protect_inputs()
        metrics = {}
        with sharing(self.store), self.closing:
            check_stages(stages := self.stages).announce(quiet=not is_main_process())
            for stage in reversed(stages):  # Runs that share only their weak stage take turns.
                distributed.once(self.closing.enter_context, stage.folder.locked(wait=stage is not stages[-1]))
            extracted = extract(stages, *SPLITS)
            folders = [*(stage.path for stage in stages), *folders_of_check(stages[-1])]
            distributed.once(keep_last, folders, bool(self.cfg.get('from_last')), bool(self.resume))
            if self.cfg.get('from_last'):
                check_last(extracted)
            stages = [continued(stage, final=stage is extracted[-1]) for stage in extracted]
            for index, stage in enumerate(stages):
                with stage.folder.writing():
                    self._train(stage, stages[index + 1 :])
                    if stage is stages[-1]:
                        self._calibrate(extracted)
                    if stage.data.test_subset:
                        metrics[stage.name] = self._test(stage, read_trained(stage.path / work_dir.MODEL), stage.path)
            self.finish(stages, metrics)
        return metrics

    def test(self) -> dict[str, float]:
        """Score the checkpoint ``load_from``, of either stage. It needs no features of the training videos."""
        path = Path(self.cfg['load_from'])
        check_result_file(self.cfg.get('dump'), [path, self.source, *self._sheets])
        checkpoint = read_trained(path)
        if not (stage := next((stage for stage in self.stages if stage.name == checkpoint['stage']), None)):
            raise UserError(f'{path} is from the {checkpoint["stage"]} stage, which this config does not hold.')
        if not stage.data.test_subset:
            raise UserError('The config has no test split. Set data.test_subset, or use `pseudoformer predict`.')
        with sharing(self.store), self.closing:
            stage = stage.narrowed(stage.data.test.videos)
            check(stage.data, Findings()).announce(quiet=not is_main_process())
            (stage,) = extract([stage], 'test')
            check_trained(path, checkpoint, stage.data)
            if 'format_version' in checkpoint and (prior := ModelFile.read(path).model.get('weak_prior')):
                stage = replace(stage, weak_model=prior['weak_model'])  # The config may have no weak stage, or another.
            if checkpoint.get('format_version') == 1 and not fits(stage, checkpoint):  # Its recipe has since changed.
                stage = replace(stage, cfg=dict(stage.cfg, model=ModelFile.read(path).model))
            scores = self._test(stage, checkpoint, folder := stage.folder.for_testing(path))
        say(f'The detections are in {folder / work_dir.PREDICTIONS}')
        return scores

    def runner(self, stage: Stage, cfg: dict[str, Any], filename: str) -> Any:
        return build_runner(stage, cfg, filename)

    @master_only
    def finish(self, stages: list[Stage], metrics: dict[str, dict[str, float]]) -> None:
        if (path := stages[-1].path / work_dir.SELF_CHECK).exists():
            print(summary(read_json(path)))
            print(f'The tags most likely to be wrong come first in {stages[-1].path / work_dir.TAG_CHECK}')
        for stage in stages:
            scores = metrics.get(stage.name, {})
            if shown := ['mAP'] if 'mAP' in scores else [key for key in scores if key.startswith('tag_')]:
                print(stage.name, ', '.join(f'{key.replace("_", " ")}: {scores[key]:.2f}' for key in shown))
                test = stage.data.drop_missing(stage.data.test)
                count = sum('mAP' not in scores or v.segments is not None for v in test.videos.values())
                learned, missing = listed_kinds(learned_from(stage)), format_missing(test.missing_videos)
                print(f'  on {counted(count, "video")} of the test split{missing}, learned from {learned}')
                if 'plain_mAP' in scores:
                    protocol = Protocol.of(stage.data.protocol)
                    print(f'  by the protocol {protocol.name}; the plain mAP is {scores["plain_mAP"]:.2f}')
        print(f'The model is {stages[-1].path / work_dir.MODEL}')
        if self.cfg.get('report', True):
            record(stages)

    @property
    def _sheets(self) -> list[Path]:
        return [Path(each) for stage in self.stages for each in as_sources(stage.data.annotations)]

    def _is_checkpoint(self, path: str | None) -> bool:
        own = [checkpoint.resolve() for stage in self.stages for checkpoint in stage.folder.checkpoints()]
        return Path(path or '').resolve() in own

    def _protect_inputs(self) -> None:
        """Refuse to train on a file that the run itself would replace."""
        given = [self.source, *(self.cfg.get(key) for key in ('proposals', 'snippets', 'pseudo_labels'))]
        for stage in self.stages:
            given += [*self._sheets, stage.cfg.get('load_from')]
            given += [
                each.get(key) for each in stage.datasets('train') for key in ('pseudo_label_file', 'snippet_file')
            ]
        for path in filter(None, given):
            if any(stage.folder.holds(path) for stage in self.stages):
                raise UserError(f'{path} is an input of this run, and would be replaced by it. Use another --work-dir.')

    def _train(self, stage: Stage, later: list[Stage]) -> None:
        folder, marks = stage.folder, (fingerprint(stage), code(stage))
        distributed.once(folder.remove_temporaries)
        # Whoever resumes may well have mended a module first.
        if (self.resume or later) and distributed.once(folder.is_finished, *marks[: 1 if self.resume else 2]):
            say(f'The {stage.name} stage in {stage.path} is finished, with the same config and data.')
            return
        checkpoint = distributed.once(folder.resume_point, marks[0]) if self.resume else None
        for outdated in () if checkpoint else (*later, stage):  # The later ones learned from what is about to go.
            distributed.once(outdated.folder.set_aside)
        distributed.once(folder.begin, *marks)
        if isinstance(self.resume, str) and folder.holds(self.resume):
            checkpoint = Path(self.resume)
        if stage.proposals:
            self._fuse(stage)
        say(f'Training the {stage.name} branch in {stage.path}' + (f', from {checkpoint.name}' if checkpoint else ''))
        self.runner(stage, training_config(stage), work_dir.CONFIG).train(checkpoint)
        earlier = read_versioned(path).get('videos') if (path := stage.cfg.get('load_from')) else None
        videos = sorted({*marks_of(stage.times), *(earlier or ())})
        distributed.once(partial(amend, stage.path / work_dir.MODEL, videos=videos))
        distributed.once(folder.finish)

    def _calibrate(self, stages: list[Stage]) -> None:
        """Run the self-check, and put what it finds into the final model's file."""
        final, check = stages[-1], self_check(stages)
        calibration, short_list = Calibration(), ShortList(exclusive=bool(self.cfg.get('exclusive')))
        if check and (held_out := distributed.once(check.hold_out, final)):
            say(f'Checking: training again, briefly, without {counted(len(held_out), "video")}')
            checked = list(map(continued, check.stages(stages, held_out)))
            with redirect_stdout(None):
                for index, stage in enumerate(checked):
                    self._train(stage, checked[index + 1 :])
            calibration, short_list = calibrate(final, checked[-1], held_out)
        else:
            for name in (work_dir.SELF_CHECK, work_dir.TAG_CHECK):  # They would be of an earlier calibration.
                (final.path / name).unlink(missing_ok=True)
            if check:
                say('Too few videos or groups have tags for the run to check itself. Its scores are not calibrated.')
        rules = dict(calibration=vars(calibration), short_list=short_list.stored)
        distributed.once(partial(amend, final.path / work_dir.MODEL, **rules))

    def _fuse(self, stage: Stage) -> None:
        labels, tags, waiting = fuse(stage), tags_of(stage), set(timed_examples(stage.times.values()))
        if not any(labels.values()):
            raise UserError(f'{stage.proposals} gives no pseudo label, so the detector has nothing to learn from.')
        bare = [video for video in labels if set(tags[video]) - waiting and not labels[video] and is_main_process()]
        warn_of('Tagged videos that have no pseudo label teach only the classes that they lack', bare)
        for path in sorted({stage.first_labels, stage.path / work_dir.PSEUDO_LABELS}):
            distributed.once(write_results, path, labels)

    def _test(self, stage: Stage, checkpoint: dict[str, Any], folder: Path) -> dict[str, float]:
        about = {key: checkpoint.get(key) for key in ('calibration', 'short_list')}
        about['learned_from'] = listed_kinds(checkpoint.get('learned_from'))
        cfg = testing_config(stage, checkpoint['classes'], folder, AsTrained(checkpoint).rates, **about)
        runner = self.runner(stage, cfg, work_dir.TEST_CONFIG)
        load_weights(
            getattr(runner.model, 'module', runner.model), for_detection(checkpoint['state_dict']), checkpoint['path']
        )
        with stage.building():
            runner.test_loop  # noqa: B018
        return runner.test()
