"""From a recipe's options to the experiments that they ask for."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from aaitk.config.base import plain_key
from aaitk.config.lookup import find_config, load_system
from aaitk.errors import AaitkError
from aaitk.io.derived import fingerprint
from aaitk.pipeline.experiment import Experiment

MAX_EXPERIMENTS = 1000  # each holds a lock, and a process may usually open 1024 files
MAX_NAME_BYTES = 120
SHARED_FOLDERS = ("align", "trained")
OF_THE_CORPUS = "corpus."  # begins a key that is for stage 1


@dataclass(frozen=True)
class Request:
    recipe_dir: Path
    work_dir: Path
    conf: str
    assignments: Sequence[str] = ()  # "key=value"
    sweeps: Sequence[str] = ()  # "key=value,value", where the key may be `conf`
    tag: str = ""
    train_set: str = "train"
    valid_set: str = "valid"
    test_sets: Sequence[str] = ("test",)
    leave_one_out: bool = False

    def experiments(self) -> list[Experiment]:
        """Every combination of the swept values, for every fold."""
        axes = [_axis(sweep) for sweep in self.sweeps]
        combinations = list(itertools.islice(itertools.product(*axes, self._folds()), MAX_EXPERIMENTS + 1))
        if len(combinations) > MAX_EXPERIMENTS:
            raise AaitkError(f"the sweep has more than {MAX_EXPERIMENTS} experiments; split it")
        experiments = [self._experiment(swept, fold) for *swept, fold in combinations]
        names = [experiment.name for experiment in experiments]
        for name in names:
            if names.count(name) > 1 or name in SHARED_FOLDERS:
                raise AaitkError(f"exp/{name} would have two uses; rename the config, or drop the repeated value")
        return experiments

    @property
    def corpus_assignments(self) -> list[str]:
        return [each.removeprefix(OF_THE_CORPUS) for each in self.assignments if each.startswith(OF_THE_CORPUS)]

    @property
    def comparison_folder(self) -> Path:
        keys = [sweep.partition("=")[0] for sweep in self.sweeps] + ["loso"] * self.leave_one_out
        conf = [] if "conf" in keys else [Path(self.conf).stem]
        return self.work_dir / "exp" / _name("sweep", *conf, *([self.tag] if self.tag else self.assignments), *keys)

    def _folds(self) -> list[str]:
        if not self.leave_one_out:
            return [""]
        folders = sorted(table.parent for table in (self.work_dir / "data").glob("loso_*_train/utt2spk"))
        if not folders:
            raise AaitkError(f"{self.work_dir / 'data'} has no leave-one-out folds; run stage 1 with --split loso")
        return [folder.name.removeprefix("loso_").removesuffix("_train") for folder in folders]

    def _experiment(self, swept: Sequence[str], fold: str) -> Experiment:
        conf = next((each.removeprefix("conf=") for each in swept if each.startswith("conf=")), self.conf)
        swept = [each for each in swept if not each.startswith("conf=")]
        path = find_config(conf, [Path(), self.recipe_dir])
        tags = [*([self.tag] if self.tag else self.assignments), *swept]
        assignments = [each for each in self.assignments if not each.startswith(OF_THE_CORPUS)]
        return Experiment(
            name=_name(path.stem, *tags, fold and f"loso_{fold}"),
            label=_name(path.stem, *(tag for tag in tags if not tag.startswith("seed="))),
            fold=fold,
            work_dir=self.work_dir.resolve(),
            system=load_system(path, self.recipe_dir, [*assignments, *swept]),
            train_set=f"loso_{fold}_train" if fold else self.train_set,
            valid_set=f"loso_{fold}_valid" if fold else self.valid_set,
            test_sets=(f"loso_{fold}_test",) if fold else tuple(self.test_sets),
        )


def _axis(sweep: str) -> list[str]:
    key, equals, values = sweep.partition("=")
    listed = [value.strip() for value in re.findall(r"(?:\[[^]]*]|[^,])+", values)]  # a [list] keeps its commas
    if not equals or not listed:
        raise AaitkError(f"--sweep {sweep}: write key=value,value, such as seed=0,1,2 or conf=tcn128,tcn256")
    if plain_key(key).startswith(OF_THE_CORPUS):
        raise AaitkError(f"--sweep {sweep}: a sweep has one set of data; --set each value in a --work-dir of its own")
    return [f"{plain_key(key)}={value}" for value in listed]


def _name(*parts: str) -> str:
    name = re.sub(r"[^\w.=+-]+", "-", "_".join(filter(None, parts)))
    return name if len(name.encode()) <= MAX_NAME_BYTES else f"{name[: MAX_NAME_BYTES // 3]}_{fingerprint(name)}"
