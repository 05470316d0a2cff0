import pytest
from driver import MATMUL, Cli, wait_until


@pytest.fixture
def cli(tmp_path):
    """The built program, with a folder and a cache of its own, and matmul.tc in that folder."""
    folder = tmp_path / "a folder"
    folder.mkdir()
    (folder / "matmul.tc").write_text(MATMUL)
    cli = Cli(folder)
    yield cli
    cli.stop_all()
    wait_until(lambda: not cli.processes(), "every process has ended")
