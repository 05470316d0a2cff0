from layers import find_problems


def test_only_includes_against_the_layering_are_reported(tmp_path):
    files = {
        "low/CMakeLists.txt": "tuneyard_layer(low LINKS high)",
        "middle/CMakeLists.txt": "tuneyard_layer(middle USES low)",
        "high/CMakeLists.txt": "tuneyard_layer(high USES middle LINKS PkgConfig::zmq)",
        "high/fine.cc": '#include <zmq.hpp>\n#include "low/a.h"\n',
        "high/heavy.h": "#include <rocksdb/db.h>\n",
        "low/upward.cc": '#include "high/heavy.h"\n',
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert find_problems(tmp_path) == [
        "high/heavy.h: rocksdb/db.h is too heavy for a header",
        "low/upward.cc: low/ may not use high/heavy.h",
    ]
