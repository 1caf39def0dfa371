from unittest import mock

import pytest


@pytest.fixture(scope="module", autouse=True)
def no_pictures_of_quality():
    """They are half of stage 1's time, and no test here looks at them."""
    with mock.patch.multiple("aaitk.report.quality_plots", picture=mock.MagicMock(), _draw_speaker=mock.Mock()):
        yield
