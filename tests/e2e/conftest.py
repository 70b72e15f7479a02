import pytest

import slow_requests
import tools

LOOP = """
volatile int sink;
[[gnu::noinline]] void Step(int i) { sink = i; }
void (*volatile step)(int) = Step;
int main() {
  for (int i = 0; i < 100; ++i) step(i);
}
"""


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The folder with that program and its flow."""
    folder = tmp_path_factory.mktemp("server")
    slow_requests.capture_requests(folder)
    return folder


@pytest.fixture
def trace_loop():
    """Builds a small program as ./loop, and gives its recording and truth."""

    def trace(*flags, compiler=tools.CLANG, machine=()):
        tools.build("loop", LOOP, *compiler, "-O1", "-Wl,--as-needed", *flags)
        return tools.encode("loop", *machine, tools.capture("loop"))

    return trace
