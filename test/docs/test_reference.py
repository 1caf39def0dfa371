"""The API reference, the glossary and the citation file say what the code does."""

import dataclasses
import inspect
import re
import runpy
import shutil
from pathlib import Path

import pytest
import soundfile
import yaml

import aaitk
from aaitk.config.system import System
from aaitk.ema.signals import DERIVED
from aaitk.io.interval import Interval
from aaitk.io.sweep import ARTICULATORS
from aaitk.io.textgrid import write_textgrid
from aaitk.measures import study
from aaitk.scoring import scorer

KEYWORDS = {"aaitk.measure": study.Settings, "aaitk.score": scorer.Settings}


@pytest.fixture(scope="module")
def maker(repository):
    return runpy.run_path(str(repository / "tools" / "make_api_reference.py"))


def test_the_api_reference_is_current(maker):
    assert maker["PAGE"].read_text("utf-8") == maker["reference"](), "run python tools/make_api_reference.py"


def test_it_has_all_that_the_package_offers(maker):
    assert {f"aaitk.{name}" for name in aaitk.__all__} - maker["ENTRIES"].keys() == {"aaitk.__version__"}


def test_it_explains_every_argument_and_no_other(maker):
    for _, path, thing, is_called in maker["entries"]():
        if not is_called:
            continue
        taken = set(inspect.signature(thing).parameters) - {"self", "settings"}
        taken |= {field.name for field in dataclasses.fields(KEYWORDS[path])} if path in KEYWORDS else set()
        sections = dict(maker["SECTION"].findall(inspect.getdoc(thing)))
        listed = maker["items_of"](sections.get("Args") or sections.get("Attributes", ""))
        assert {name for names in listed for name in names.split(", ")} - ({"times", "units"} - taken) == taken, path


def test_the_glossary_has_every_sensor_and_tract_variable(repository):
    first_cells = "".join(re.findall(r"(?m)^\|[^|]+", (repository / "docs" / "glossary.md").read_text("utf-8")))
    assert not [name for name in (*ARTICULATORS, *DERIVED) if f"`{name}`" not in first_cells]


def test_the_page_on_configs_has_every_key(repository):
    schema = System.model_json_schema()
    keys = {key for section in (schema, *schema["$defs"].values()) for key in section.get("properties", ())}
    named = re.findall(
        r"\w+", " ".join(re.findall(r"`([^`\n]+)`", (repository / "docs" / "configs.md").read_text("utf-8")))
    )
    assert sorted(keys - set(named)) == ["options"]  # it gathers a plug-in's own keys


def test_the_citation_is_of_this_version(repository):
    assert yaml.safe_load((repository / "CITATION.cff").read_text("utf-8"))["version"] == aaitk.__version__


def test_every_link_in_the_manual_leads_somewhere(repository):
    def prose(page):
        return re.sub(r"(?ms)^```.*?^```$", "", page.read_text("utf-8"))

    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", prose(page))
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in (*repository.glob("*.md"), *repository.glob("docs/**/*.md"), *repository.glob("egs/*/*.md")):
        for file, anchor in re.findall(r"]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(repository)}: {file}#{anchor}")
    assert not broken


def test_the_python_guide_runs(repository, demo_corpus, ready):
    """All but its training loop, which test_module.py runs."""
    take = demo_corpus / "small" / "small_002"
    samples, rate = soundfile.read(take.with_suffix(".flac"))
    for name in ("take.wav", "other.wav"):
        soundfile.write(name, samples, rate)
    Path("ema").mkdir()
    shutil.copy(take.with_suffix(".csv"), "ema/take.csv")
    write_textgrid(Path("take.TextGrid"), {"phones": [Interval(0.26, 0.33, "P"), Interval(1.85, 2.0, "EY")]})
    names = {"samples": samples}
    for code in re.findall(r"(?s)```python\n(.*?)```", (repository / "docs" / "api.md").read_text("utf-8"))[:-1]:
        exec(code, names)
    assert [isinstance(each, aaitk.Trajectories) for each in names["results"]] == [True, True, False]
    assert max([*names["frames"].times, *names["last"].times]) == pytest.approx(names["result"].times[-1])
    assert list(names["tokens"].gesture.dropna()) == ["LA:min"] and -1 < names["scores"].pcc < 1
