"""The contracts of ONNX Runtime's and LiteRT's C APIs, with each runtime's own Python package as the oracle."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import ai_edge_litert
import flatbuffers
import numpy as np
import onnxruntime
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from onnx import TensorProto, helper, numpy_helper

import npuio

X = np.float32([1, 2, 3])
FLOATS = helper.make_tensor_type_proto(TensorProto.FLOAT, [3])
OPERATORS, TYPES = schema.BuiltinOperator, schema.TensorType


def make_onnx(nodes, inputs, outputs, initializers=(), opset=18):
    sides = ([helper.make_value_info(name, kind) for name, kind in side] for side in (inputs, outputs))
    graph = helper.make_graph(nodes, "graph", *sides, list(initializers))
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10).SerializeToString()


@pytest.mark.parametrize("names", [["y", "x"], ["y", "y"], ["y", "constant"]], ids="_".join)
def test_onnx_outputs_that_share_a_tensor_fill_their_buffers(names):
    constant = numpy_helper.from_array(7 * X, "constant")
    model = make_onnx(
        [helper.make_node("Neg", ["x"], ["y"])], [("x", FLOATS)], [(name, FLOATS) for name in names], [constant]
    )
    request = npuio.InferenceSession(model).create_infer_request()
    request.input_buffers()[0].data()[...] = X
    request.run()
    expected = {"x": X, "y": -X, "constant": 7 * X}
    np.testing.assert_array_equal(
        [buffer.data() for buffer in request.output_buffers()], [expected[name] for name in names]
    )


def test_an_empty_optional_output_is_none():
    nodes = [helper.make_node("Optional", [], ["y"], type=FLOATS), helper.make_node("Optional", ["x"], ["z"])]
    optional = helper.make_optional_type_proto(FLOATS)
    y, z = npuio.InferenceSession(make_onnx(nodes, [("x", FLOATS)], [("y", optional), ("z", optional)])).run(None, X)
    assert (y, z.tolist()) == (None, X.tolist())


@pytest.mark.parametrize("element_type", [TensorProto.FLOAT, TensorProto.INT64, TensorProto.STRING])
def test_an_empty_list_is_an_empty_sequence(element_type):
    sequence = helper.make_sequence_type_proto(helper.make_tensor_type_proto(element_type, None))
    length = helper.make_tensor_type_proto(TensorProto.INT64, [])
    model = make_onnx([helper.make_node("SequenceLength", ["x"], ["y"])], [("x", sequence)], [("y", length)])
    session = npuio.InferenceSession(model)
    assert [session.run(None, {"x": []}), session.run_async(None, {"x": []}).result()] == [[0], [0]]


def test_strings_keep_their_nul_characters():
    strings = helper.make_tensor_type_proto(TensorProto.STRING, [3])
    model = make_onnx([helper.make_node("Identity", ["x"], ["y"])], [("x", strings)], [("y", strings)])
    given = ["a\0b", "", "\0" * 40]
    assert npuio.InferenceSession(model).run(None, np.array(given, object))[0].tolist() == given


@pytest.mark.parametrize("name", ["float8e8m0", "uint2", "int2"])
def test_new_element_types_have_onnx_runtimes_names(name):
    code = getattr(TensorProto, name.upper())
    outputs = [("y", helper.make_tensor_type_proto(code, [3]))]
    model = make_onnx([helper.make_node("Cast", ["x"], ["y"], to=code)], [("x", FLOATS)], outputs, opset=25)
    session = npuio.InferenceSession(model)
    assert session.get_outputs()[0].type == onnxruntime.InferenceSession(model).get_outputs()[0].type
    if name == "float8e8m0":
        assert session.run(None, np.float32([1, 2, 4]))[0].tolist() == [127, 128, 129]
    else:
        with pytest.raises(npuio.Error, match=name):
            session.run(None, X)


def make_table(table, **fields):
    for name, value in fields.items():
        setattr(table, name, value)
    return table


def make_tflite(graphs, signatures=()):
    """A graph is (tensors, operators, inputs, outputs). A tensor is a constant array, or TensorT's fields."""
    model = make_table(
        schema.ModelT(), version=3, subgraphs=[], buffers=[schema.BufferT()], operatorCodes=[], signatureDefs=[]
    )
    for tensors, operators, inputs, outputs in graphs:
        graph = make_table(schema.SubGraphT(), tensors=[], operators=[], inputs=inputs, outputs=outputs)
        for index, fields in enumerate(tensors):
            tensor = make_table(schema.TensorT(), name=f"t{index}", hasRank=True)
            if isinstance(fields, dict):
                make_table(tensor, **fields)
            else:
                make_table(
                    tensor,
                    shape=list(fields.shape),
                    type=getattr(TYPES, fields.dtype.name.upper()),
                    buffer=len(model.buffers),
                )
                model.buffers.append(make_table(schema.BufferT(), data=np.frombuffer(fields.tobytes(), np.uint8)))
            graph.tensors.append(tensor)
        for code, reads, writes, *options in operators:
            operator = make_table(
                schema.OperatorT(), opcodeIndex=len(model.operatorCodes), inputs=reads, outputs=writes
            )
            for table in options:
                make_table(
                    operator,
                    builtinOptions=table,
                    builtinOptionsType=getattr(schema.BuiltinOptions, type(table).__name__[:-1]),
                )
            graph.operators.append(operator)
            model.operatorCodes.append(make_table(schema.OperatorCodeT(), builtinCode=code, deprecatedBuiltinCode=code))
        model.subgraphs.append(graph)
    for key, graph_index in signatures:
        sides = {
            side: [make_table(schema.TensorMapT(), name=f"{side}{index}", tensorIndex=index) for index in indices]
            for side, indices in zip(("inputs", "outputs"), graphs[graph_index][2:], strict=True)
        }
        model.signatureDefs.append(
            make_table(schema.SignatureDefT(), signatureKey=key, subgraphIndex=graph_index, **sides)
        )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def make_unary_graph(code, outputs=(1,)):
    return [{"shape": [3]}, {"shape": [3]}], [(code, [0], [1])], [0], list(outputs)


def run_interpreter(model, given):
    interpreter = Interpreter(
        model_content=model, experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    )
    index = interpreter.get_input_details()[0]["index"]
    interpreter.resize_tensor_input(index, given.shape)
    interpreter.allocate_tensors()
    interpreter.set_tensor(index, given)
    interpreter.invoke()
    return [interpreter.get_tensor(output["index"]) for output in interpreter.get_output_details()]


def check_against_interpreter(model, *inputs):
    session = npuio.InferenceSession(model)
    for given in inputs:
        for actual, expected in zip(session.run(None, [given]), run_interpreter(model, given), strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-6, strict=True)


@pytest.mark.parametrize("outputs", [[1, 0], [1, 1], [0, 1]], ids=str)
def test_tflite_outputs_that_share_a_tensor(outputs):
    check_against_interpreter(make_tflite([make_unary_graph(OPERATORS.NEG, outputs)]), X, 2 * X)


def test_the_first_graph_runs_whichever_signature_is_first():
    graphs = [make_unary_graph(OPERATORS.NEG), make_unary_graph(OPERATORS.ABS)]
    check_against_interpreter(make_tflite(graphs, [("auxiliary", 1), ("main", 0)]), X)
    with pytest.raises(npuio.Error, match="first graph"):
        npuio.InferenceSession(make_tflite(graphs, [("auxiliary", 1)]))


def test_a_shape_that_the_graph_computes(random):
    """A shape that is not known before the run makes the result a dynamic tensor."""
    dynamic, shape = {"shape": [1, 3], "shapeSignature": [-1, 3]}, {"shape": [2], "type": TYPES.INT32}
    tensors = [dynamic, dynamic, shape, dynamic, shape, np.int32([0, 0])]
    operators = [
        (OPERATORS.SOFTMAX, [0], [1], make_table(schema.SoftmaxOptionsT(), beta=1.0)),
        (OPERATORS.SHAPE, [1], [2], make_table(schema.ShapeOptionsT(), outType=TYPES.INT32)),
        (OPERATORS.MAXIMUM, [2, 5], [4]),
        (OPERATORS.RESHAPE, [1, 4], [3]),
    ]
    inputs = [random.random((batch, 3), np.float32) for batch in (1, 1, 4, 4, 2)]
    check_against_interpreter(make_tflite([(tensors, operators, [0], [3])]), *inputs)


def test_outputs_whose_size_depends_on_the_data():
    indices = {"shape": [1, 1], "shapeSignature": [-1, 1], "type": TYPES.INT64}
    tensors = [{"shape": [200]}, indices, {"shape": [200]}, indices]
    operators = [(OPERATORS.WHERE, [0], [1]), (OPERATORS.FLOOR, [0], [2]), (OPERATORS.WHERE, [2], [3])]
    inputs = [np.float32(np.arange(200) < count) for count in (3, 200, 1, 50)]
    check_against_interpreter(make_tflite([(tensors, operators, [0], [1, 3])]), *inputs)


def test_weights_outside_the_flatbuffer_are_still_found():
    graph = [{"shape": [3]}, 10 * X, {"shape": [3]}], [(OPERATORS.MAXIMUM, [0, 1], [2])], [0], [2]
    model = schema.ModelT.InitFromPackedBuf(make_tflite([graph]))
    model.buffers[1] = make_table(schema.BufferT(), offset=1024, size=12)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    content = bytes(builder.Output()).ljust(1024, b"\0") + (10 * X).tobytes()
    assert npuio.InferenceSession(content).run(None, X)[0].tolist() == [10, 20, 30]


def test_the_builtin_kernels_run_what_xnnpack_cannot(random):
    def make_tensor(size, scale):
        quantization = make_table(schema.QuantizationParametersT(), scale=[scale], zeroPoint=[3])
        return {"shape": [1, size, size, 3], "type": TYPES.UINT8, "quantization": quantization}

    resize = (OPERATORS.RESIZE_BILINEAR, [0, 1], [2], schema.ResizeBilinearOptionsT())
    model = make_tflite([([make_tensor(4, 0.5), np.int32([8, 8]), make_tensor(8, 0.25)], [resize], [0], [2])])
    check_against_interpreter(model, random.integers(0, 256, (1, 4, 4, 3), np.uint8))


def test_variable_tensors_are_named_as_the_cause():
    tensors = [{"shape": [3]}, {"shape": [3], "isVariable": True}, {"shape": [3]}]
    with pytest.raises(npuio.Error, match="variable tensors"):
        npuio.InferenceSession(make_tflite([(tensors, [(OPERATORS.ADD, [0, 1], [2], schema.AddOptionsT())], [0], [2])]))


def test_litert_gets_the_thread_count():
    thread_count = len(os.listdir("/proc/self/task"))
    session = npuio.InferenceSession(make_tflite([make_unary_graph(OPERATORS.NEG)]), intra_op_num_threads=4)
    assert len(os.listdir("/proc/self/task")) >= thread_count + 3
    assert session.run(None, X)[0].tolist() == [-1, -2, -3]


def test_a_named_litert_keeps_to_itself_beside_an_imported_one(tmp_path):
    """The dynamic linker's log shows which library each of the named one's calls is bound to."""
    imported = Path(ai_edge_litert.__file__).with_name("libLiteRt.so")
    named, model = Path(shutil.copy(imported, tmp_path)), tmp_path / "model.tflite"
    model.write_bytes(make_tflite([make_unary_graph(OPERATORS.NEG)]))
    script = f"""
import ctypes, numpy, npuio
ctypes.CDLL({str(imported)!r}, ctypes.RTLD_GLOBAL)
print(npuio.InferenceSession({str(model)!r}, library={str(named)!r}).run(None, numpy.ones(3, "f"))[0])
"""
    environment = os.environ | {"LD_DEBUG": "bindings"}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
    assert result.stdout.strip() == "[-1. -1. -1.]"
    assert f"binding file {named} [0] to {named}" in result.stderr
    assert f"binding file {named} [0] to {imported}" not in result.stderr
