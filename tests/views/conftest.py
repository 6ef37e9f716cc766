import functools

import pytest

from support import sanitizers
from support.browser import VIEWPORT, chromium, painted
from support.traces import Trace
from support.views import tpagent


@pytest.fixture
def trace(tmp_path):
    return Trace(tmp_path / "trace")


@pytest.fixture
def history(tmp_path):
    return tmp_path / "history"


@pytest.fixture(scope="module")
def browser():
    if sanitizers():
        yield None
        return
    with chromium() as running:
        yield running


def only_write(path, folder, *options, command="dashboard"):
    tpagent(command, folder, "-o", path, *options)
    pytest.skip("the sanitizers have checked the command, and the plain build opens its page")


@pytest.fixture
def show(browser, tmp_path):
    """Opens a dashboard or a view, offline. A script error or a request for another file fails the test."""
    if not browser:
        yield functools.partial(only_write, tmp_path / "dashboard.html")
        return
    context = browser.new_context(viewport=VIEWPORT, offline=True)
    page, path, faults = context.new_page(), tmp_path / "dashboard.html", []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(path.as_uri()) or faults.append(request.url))

    def open_page(folder, *options, command="dashboard"):
        tpagent(command, folder, "-o", path, *options)
        page.goto("about:blank")
        page.goto(path.as_uri())
        painted(page)
        assert not faults
        return page

    yield open_page
    context.close()
    assert not faults
