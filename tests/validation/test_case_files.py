import hashlib
import json
import resource

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from padcheck.reference.dtypes import DEFAULT_TYPES, DataType
from padcheck.validation.case.case import Case, TensorSpec
from padcheck.validation.case.data import PERIOD, Data, hard_patterns
from padcheck.validation.case.errors import BadInput
from padcheck.validation.generate.plan import corpus
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.ops.case_files import CaseFile, parse_case, parse_cases

CASE = {"op": "pad", "dtype": "float32", "inputs": [{"shape": [2, 3]}], "padding": [[1, 0], [0, 2]]}
TEXT = json.dumps({**CASE, "mode": "constant", "constant": "0x7fa00001"}, indent=1)


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        f"\n\n{TEXT}\n\n".replace("\n", "\r\n").encode(),
        TEXT.replace('"pad"', '"PAD"').replace("float", "Float").replace("0x7fa", "0X7FA").encode(),
        TEXT.replace('"constant",', '"Constant",').encode(),
    ],
)
def test_files_as_people_save_them(tmp_path, saved):
    (tmp_path / "case.json").write_bytes(saved)
    assert CaseFile(tmp_path / "case.json").cases() == [parse_case(json.loads(TEXT))]


def test_the_id_ignores_the_name_and_the_spelling_of_defaults():
    spelled_out = {
        **CASE,
        "name": "x",
        "inputs": [{"shape": [2, 3], "element_strides": [3, 1], "element_offset": 0}],
        "output": {"shape": [3, 5]},
        "data": "position",
    }
    assert parse_case(spelled_out).id == parse_case(CASE).id == "f529644a37897c68"
    ids = [parse_case({**CASE, "constant": c}).id for c in (1, 1.0, "0x3f800000", 0.0, -0.0)]
    assert ids[0] == ids[1] == ids[2] and len(set(ids)) == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mode": "reflekt"}, r"\$\.mode: unknown mode 'reflekt'; the nearest is 'reflect'"),
        ({"paddings": []}, "the nearest is 'padding'"),
        ({"inputs": [{"shap": [1]}]}, r"inputs\[0\]: unknown key 'shap'; the nearest is 'shape'"),
        ({"inputs": [{"shape": [1, "2"]}]}, r"inputs\[0\]\.shape\[1\]: Expected `int`"),
        ({"padding": [[-9, 0], [0, 0]]}, "invalid.*crop_fits"),
        ({"version": 2}, "newer padcheck"),
        ({"rule": "rank"}, "needs"),
        ({"after": [{**CASE, "dtype": "flaot32"}]}, r"after\[0\]\.dtype"),
    ],
)
def test_messages_name_the_place_and_the_cause(change, message):
    with pytest.raises(BadInput, match=message):
        parse_case({**CASE, **change})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: TEXT[:40], "line 4"),
        (lambda: "[" * 200_000, "nested too deeply"),
        (lambda: "[" + "0," * (9 << 20), "limit of 16 MiB"),
        (lambda: '{"op": "pad", "op": "copy"}', "appears twice"),
        (lambda: TEXT.replace('"0x7fa00001"', "1e999"), "not a finite number"),
        (lambda: json.dumps({**CASE, "inputs": [{"shape": [1]}] * 5000}), "over the limit"),
    ],
)
def test_bad_files_exit_2_under_a_memory_cap(shell, content, cause):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    status, output = shell("replay", shell.write("bad.json", content()), preexec_fn=cap)
    assert status == 2
    assert "bad.json" in output and cause in output


KEYS = {*Case.__struct_fields__, *TensorSpec.__struct_fields__, "output"}
KEYS |= {name for operator in OPERATORS.values() for name in operator.arguments}
VALUES = "reject", "qasymm8", "float16", "nan", "0xff", "wrap"
WORDS = st.sampled_from(sorted({*KEYS, *OPERATORS, *VALUES, "op", "version", "scale"}))
JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.integers(-2, 3)
    | st.floats()
    | st.text(max_size=3)
    | WORDS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=8,
)


def changed(data, node):
    if isinstance(node, dict | list) and node and data.draw(st.integers(0, 5)):
        key = data.draw(
            WORDS | st.sampled_from(list(node))
            if isinstance(node, dict)
            else st.integers(0, len(node) - 1)
        )
        node = node.copy()
        node[key] = changed(data, node.get(key) if isinstance(node, dict) else node[key])
        return node
    return data.draw(JSON)


@settings(max_examples=1000)
@given(data=st.data())
def test_arbitrary_json_is_a_case_or_bad_input(data):
    document = changed(data, data.draw(st.sampled_from(corpus())).to_json())
    try:
        cases = parse_cases(document)
    except BadInput as error:
        assert str(error).startswith("$")
    else:
        assert [parse_case(case.to_json()).id for case in cases] == [case.id for case in cases]


def test_data_is_the_same_in_every_release():
    digest = hashlib.sha256()
    for dtype in DEFAULT_TYPES:
        for kind in "position", "special", "random":
            digest.update(Data(dtype, kind, seed=5, skip=3).run(0, PERIOD + 9).tobytes())
    assert digest.hexdigest()[:16] == "c3f68b0403beb742"
    for dtype in DEFAULT_TYPES:
        digest.update(Data(dtype, "scattered", seed=5, skip=3).run(0, PERIOD).tobytes())
    assert digest.hexdigest()[:16] == "40fac34fb5b6e709"


def test_special_data_has_every_16_bit_pattern_and_the_hard_ones_first():
    bits = Data(DataType.FLOAT16, "special", 0, 0).run(0, 65536).tolist()
    assert len(set(bits)) == 65536
    assert {0x7C01, 0x8000, 0x0001, 0xFC00} <= set(bits[: len(hard_patterns(DataType.FLOAT16))])
