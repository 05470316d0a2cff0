"""Files as users save them, and bad input."""

import json

import numpy as np
import pytest
from driver import MATMUL, SMALL

A = np.arange(6, dtype="f4").reshape(2, 3)
B = np.arange(12, dtype="f4").reshape(3, 4) - 5
RUN = ("run", "matmul.tc", "--out", "out")


@pytest.mark.parametrize(
    "text",
    [
        b"\xef\xbb\xbf" + MATMUL.encode(),
        MATMUL.replace("\n", "\r\n").encode(),
        MATMUL.replace("\n", "\r").encode(),
        MATMUL.replace(" ", "\t").strip().encode(),
        MATMUL.replace(" ", "\u00a0").encode(),
        ("# Größe 行列\n" + MATMUL).encode(),
        ("# Größe\n" + MATMUL).encode("latin-1"),
        MATMUL.encode("utf-16"),
    ],
    ids=["bom", "crlf", "cr", "tabs", "no-break", "unicode", "latin-1", "utf-16"],
)
def test_a_kernel_means_the_same_however_it_is_saved(cli, text):
    clean = cli.json("check", *SMALL)
    assert clean["outputs"] == [{"name": "C", "type": "float32", "shape": [24, 36]}]
    (cli.folder / "matmul.tc").write_bytes(text)
    assert cli.json("check", *SMALL) == clean


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_fortran_order_and_big_endian_arrays_work(cli, version):
    words = cli.inputs(A=A, B=B.astype(">f4"))
    with (cli.folder / "A.npy").open("wb") as file:
        np.lib.format.write_array(file, np.asfortranarray(A.astype(">f4")), version)
    cli.run(*RUN, *words)
    np.testing.assert_array_equal(cli.output("C"), A @ B)


def test_every_type_goes_in_and_out_with_scalars(cli):
    types = ["bool", "int8", "int64", "uint16", "uint64", "float16", "float64"]
    (cli.folder / "f.tc").write_text(
        f"""def f({", ".join(f"{t}(N) In_{t}" for t in types)}, bfloat16(N) Brain, int s, float a)
        -> ({", ".join(f"Out_{t}" for t in types)}, Rounded, Total) {{
        {" ".join(f"Out_{t}(i) = In_{t}(s*i)" for t in types)}
        Rounded(i) = Brain(i)  Total +=! a * In_int8(i) }}"""
    )
    arrays = {f"In_{t}": np.array([0, 1, 2, 0, 100]).astype(t) for t in types}
    words = cli.inputs(**arrays, Brain=np.full(5, 257, "f4"), s=np.int32(2))
    cli.run("run", "f.tc", "--out", "out", *words, "--scalar", "a=0.5")
    for t in types:
        np.testing.assert_array_equal(cli.output(f"Out_{t}"), arrays[f"In_{t}"][::2], strict=True)
    assert cli.output("Rounded").tolist() == [256] * 5
    assert cli.output("Total").tolist() == 51.5


def test_options_come_from_words_files_and_earlier_output(cli):
    words = cli.inputs(A=A, B=B)
    random = cli.json(*RUN, *words, "--options", "random:7")
    (cli.folder / "o.json").write_text(json.dumps(random["options"]), encoding="utf-8-sig")
    (cli.folder / "doc.json").write_text(json.dumps({"results": [random]}), encoding="utf-16")
    for options in ("o.json", "doc.json", json.dumps(random["options"]), "naive"):
        used = cli.json(*RUN, *words, "--options", options)["options"]
        assert (used == random["options"]) == (options != "naive")
        np.testing.assert_array_equal(cli.output("C"), A @ B)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: b"", "not a .npy file"),
        (lambda data: b"1,2,3\n4,5,6\n7,8,9\n", "not a .npy file"),
        (lambda data: b"PK\3\4" + data, "zip archive"),
        (lambda data: data[:40], "ends inside its header"),
        (lambda data: data[:-1], "takes 24 bytes, but it has 23"),
        (lambda data: data + data, "takes 24 bytes"),
        (lambda data: data[:6] + b"\x09" + data[7:], "version 9"),
        (lambda data: data.replace(b"<f4", b"<c8"), "its type is '<c8'"),
        (lambda data: data.replace(b"<f4", b"<i4"), "'A' is float32, but A.npy holds int32"),
        (lambda data: data.replace(b"(2, 3)", b"(3, 2)"), "K is 2 in 'A' but 3 in 'B'"),
        (lambda data: data.replace(b"(2, 3)", b"(6,)  "), "must have rank 2"),
        (lambda data: data.replace(b"(2, 3)", b"(0, 3)"), "each size must be from 1"),
        (
            lambda data: data.replace(b"(2, 3), }" + b" " * 9, b"(99999, 999999), }"),
            "but it has 24",
        ),
        (lambda data: data.replace(b"'shape'", b"'sheep'"), "has no 'shape'"),
    ],
)
def test_a_wrong_array_is_refused_with_its_cause(cli, change, cause):
    words = cli.inputs(A=A, B=B)
    path = cli.folder / "A.npy"
    path.write_bytes(change(path.read_bytes()))
    assert cause in cli.refusal(*RUN, *words)
    assert not (cli.folder / "out").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "name a command"),
        (["tuna"], "did you mean 'tune'?"),
        (["tune"], "file is required"),
        (["tune", *SMALL, "--trails", "5"], "--trails"),
        (["tune", "nothing.tc"], "No such file"),
        (["tune", "."], "Is a directory"),
        (["tune", "/dev/zero"], "larger than the limit"),
        (["tune", "model.pt2"], "No such file"),
        (["tune", "model.pt2", "--size", "M=1"], "--size does not take a model"),
        (["query", "model.pt2", "--t4", "out.json"], "--t4 does not take a model"),
        (["run", "model.pt2", "--out", "out"], "run does not take a model"),
        (["emit", "model.pt2"], "emit does not take a model"),
        (["cache", "pin", "model.pt2", "--options", "{}"], "--options does not take a model"),
        (["tune", "matmul.tc"], "needs a value for M, K, N"),
        (["tune", "matmul.tc", "--size", "M=1,K=1,N=1.5"], "the size N must be a whole number"),
        (["tune", "matmul.tc", "--size", "M=1,K=1,N=-1"], "the size N must be"),
        (["tune", "matmul.tc", "--size", "M=1,M=2"], "gives M twice"),
        (["tune", "matmul.tc", "--size", "128"], "takes NAME=VALUE"),
        (["tune", "matmul.tc", "--size", "M=999999,K=999999,N=1"], "larger than the limit"),
        (["tune", *SMALL, "--entry", "matmull"], "did you mean 'matmul'?"),
        (["tune", *SMALL, "--scalar", "s=2"], "no scalar called 's'"),
        (["tune", *SMALL, "--values", "A=3:1"], "is not a range"),
        (["tune", *SMALL, "--level", "6"], "from 0 to 5"),
        (["tune", *SMALL, "--trials", "-1"], "--trials must be"),
        (["tune", *SMALL, "--time", "soon"], "is not a duration"),
        (["tune", *SMALL, "--strategy", "psychic"], "choose from model, genetic, random"),
        (["tune", *SMALL, "--device", "abacus"], "there is cpu: "),
        (["tune", *SMALL, "--cache", "matmul.tc"], "is not a folder"),
        (["tune", *SMALL, "--coordinator", "host:1"], "is not an address"),
        (["emit", *SMALL, "--target", "sm_9x"], "such as sm_90 or gfx90a"),
        (["emit", *SMALL, "--options", "fastest"], "there is no file 'fastest'"),
        (["emit", *SMALL, "--options", "matmul.tc"], "is not JSON"),
        (["emit", *SMALL, "--options", '{"s0.unroll": 3}'], "choose from 1, 2, 4"),
        (["emit", *SMALL, "--options", '{"s0.unroll": 1.5}'], "must be a whole number"),
        (["emit", *SMALL, "--options", '{"s0.unroll": 1, "s0.unroll": 2}'], "twice"),
        (["emit", *SMALL, "--options", '{"a":' + "[" * 9999], "nested too deeply"),
        ([*RUN], "the input 'A' is missing"),
        ([*RUN, "--input", "X=x.npy"], "no input called 'X'"),
    ],
)
def test_bad_input_names_its_cause_and_exits_with_2(cli, words, cause):
    assert cause in cli.refusal(*words)
    assert cause in cli.json(*words, status=2)["error"]


def test_a_subscript_out_of_range_fails_the_run_with_the_tensor_name(cli):
    (cli.folder / "g.tc").write_text("def g(float(N) T, int64(M) I) -> (O) { O(i) = T(I(i)) }")
    words = cli.inputs(T=A[0], I=np.array([0, 3]))
    assert "outside 'T'" in cli.refusal("run", "g.tc", "--out", "out", *words)
