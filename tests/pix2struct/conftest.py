from tests.pix2struct.support import bars, bars_run  # noqa: F401
