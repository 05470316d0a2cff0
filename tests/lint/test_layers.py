from layers import find_problems


def test_only_includes_against_the_layering_are_reported(tmp_path):
    files = {
        "low/CMakeLists.txt": "tuneyard_layer(low LINKS high)",
        "middle/CMakeLists.txt": "tuneyard_layer(middle USES low)",
        "high/CMakeLists.txt": "tuneyard_layer(high USES middle LINKS PkgConfig::zmq)",
        "high/fine.cc": '#include <zmq.hpp>\n#include "low/a.h"\n',
        "high/heavy.h": "#include <rocksdb/db.h>\n",
        "low/upward.cc": '#include "high/heavy.h"\n',
        "tools/cli/fine.cc": '#include "tools/explorer/a.h"\n#include "tools/cli/a.h"\n',
        "tools/explorer/sideways.cc": '#include "tools/cli/a.h"\n#include "high/a.h"\n',
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert find_problems(tmp_path) == [
        "high/heavy.h: rocksdb/db.h is too heavy for a header",
        "low/upward.cc: low/ may not use high/heavy.h",
        "tools/explorer/sideways.cc: this tool may not use tools/cli/a.h",
    ]


def test_the_service_may_not_reach_the_compiler_even_through_another_folder(tmp_path):
    for name, uses in {"ir": "", "shared": " USES ir", "cache": " USES shared"}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "CMakeLists.txt").write_text(f"tuneyard_layer({name}{uses})")
    assert find_problems(tmp_path) == ["cache/CMakeLists.txt: cache/ may not use ir/"]
