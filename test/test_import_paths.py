"""What the docs of a release have shown stays where it is."""

import importlib

import pytest

SHOWN = {
    "aaitk": "load",
    "aaitk.config.ema_layout": "EmaLayout",
    "aaitk.config.features": "FeatureSettings",
    "aaitk.corpora.catalogue": "Download",
    "aaitk.corpora.files": "find",
    "aaitk.corpora.splits": "set_by_number",
    "aaitk.corpora.usc_timit": "DOWNLOAD RECORDINGS",
    "aaitk.corpora.utterance": "Utterance",
    "aaitk.data.directory": "DataDir",
    "aaitk.data.entries": "CorpusInfo",
    "aaitk.ema.reading": "read_ema",
    "aaitk.errors": "AaitkError",
    "aaitk.features.front_end": "FrontEnd",
    "aaitk.features.mfcc": "mel_filters",
    "aaitk.features.spectrum": "centred_blocks frame_view power_spectra",
    "aaitk.features.types.mfcc": "compute",
    "aaitk.inference.streaming": "Stream",
    "aaitk.io.ark": "MatrixWriter load_matrix read_matrices",
    "aaitk.io.mview": "read_mview",
    "aaitk.launch.submit": "submit",
    "aaitk.nn.cores.tcn": "build",
    "aaitk.nn.layout": "Chain Splice",
    "aaitk.report.figure": "write_figure",
    "aaitk.report.page": "write_page",
    "aaitk.report.scene": "Scene",
}


@pytest.mark.parametrize("name", SHOWN)
def test_each_name_is_defined_where_the_docs_showed_it(name):
    module = importlib.import_module(name)
    for value in (getattr(module, each) for each in SHOWN[name].split()):
        assert not callable(value) or value.__module__ == name
