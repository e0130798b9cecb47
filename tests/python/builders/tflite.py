"""A TFLite model that dequantizes its int8 input, written with LiteRT's own schema classes."""

import io
import json
import zipfile

import flatbuffers
from ai_edge_litert import schema_py_generated as schema


def set_fields(table, **fields):
    for name, value in fields.items():
        setattr(table, name, value)
    return table


def tflite_model(signature=(1, 2, 2, 3), metadata=None):
    quantization = set_fields(schema.QuantizationParametersT(), scale=[0.5], zeroPoint=[-3])
    shapes = {"shape": [1, 2, 2, 3], "shapeSignature": list(signature), "hasRank": True}
    tensors = [
        set_fields(
            schema.TensorT(),
            name="serving_default_x:0",
            type=schema.TensorType.INT8,
            quantization=quantization,
            **shapes,
        ),
        set_fields(schema.TensorT(), name="Call:0", type=schema.TensorType.FLOAT32, **shapes),
    ]
    graph = set_fields(
        schema.SubGraphT(),
        tensors=tensors,
        inputs=[0],
        outputs=[1],
        operators=[set_fields(schema.OperatorT(), inputs=[0], outputs=[1])],
    )
    ends = {
        side: [set_fields(schema.TensorMapT(), name=name, tensorIndex=index)]
        for index, (side, name) in enumerate({"inputs": "x", "outputs": "y"}.items())
    }
    code = schema.BuiltinOperator.DEQUANTIZE
    model = set_fields(
        schema.ModelT(),
        version=3,
        subgraphs=[graph],
        buffers=[schema.BufferT()],
        operatorCodes=[set_fields(schema.OperatorCodeT(), builtinCode=code, deprecatedBuiltinCode=code, version=2)],
        signatureDefs=[set_fields(schema.SignatureDefT(), signatureKey="serving_default", **ends)],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    file = io.BytesIO(builder.Output())
    if metadata:
        with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("metadata.json", json.dumps(metadata))
    return file.getvalue()
