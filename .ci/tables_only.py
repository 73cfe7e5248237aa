"""A pytest plugin for an environment with the extra `test-tables` alone. It skips the tests that turn out to need more.

The full test run has those packages, and `.ci/installed` fails if a table command comes to need one.
"""

import re

import pytest

LEFT_OUT = re.compile(r"needs PyTorch|No module named '(torch|timm|transformers|ray|playwright)'")


def skipped_if_left_out(report, node):
    if report.failed and (found := LEFT_OUT.search(report.longreprtext)):
        report.outcome, report.longrepr = "skipped", (str(node.path), 0, found[0])
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return skipped_if_left_out((yield), collector)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return skipped_if_left_out((yield), item)
