from tests.harness.bmcs import lab, open_lab  # noqa: F401
