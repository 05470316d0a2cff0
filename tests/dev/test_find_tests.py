from pathlib import Path

from find_tests import find_gtests, find_pytests


def test_a_pattern_selects_by_name_or_by_file_in_any_case(tmp_path: Path) -> None:
    (tmp_path / "tests/cache").mkdir(parents=True)
    (tmp_path / "tests/cache/store_test.cc").write_text(
        "TEST(Disk, KeepsAPin) {}\nTEST_P(Both,\n       Reopens) {}\n// TEST(Not, APin)\n"
    )
    (tmp_path / "tests/test_jobs.py").write_text("def test_pin(): ...\ndef test_wait(): ...\n")
    assert find_gtests(tmp_path, "pin") == ["Disk.KeepsAPin"]
    assert find_gtests(tmp_path, "cache/Store") == ["Disk.KeepsAPin", "Both.Reopens"]
    assert find_pytests(tmp_path, "PIN") == ["tests/test_jobs.py::test_pin"]
    assert len(find_pytests(tmp_path, "jobs")) == 2
    assert find_gtests(tmp_path, tmp_path.name) == find_pytests(tmp_path, tmp_path.name) == []
