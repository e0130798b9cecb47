"""An xmodel with one DPU subgraph, whose output the CPU dequantizes."""


def varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def attributes(number, **values):
    return b"".join(
        field(number, field(1, key) + field(2, field(5 if isinstance(value, int) else 11, value)))
        for key, value in values.items()
    )


def operator(name, kind, shape, source=None, **fixed):
    tensor = (
        field(1, name)
        + field(2, b"".join(map(varint, shape)))
        + field(5, 2 if fixed else 4)
        + field(6, 8 if fixed else 32)
    )
    reads = field(4, field(1, "input") + field(2, source)) if source else b""
    return field(5, field(1, name) + field(2, kind) + reads + field(5, tensor + attributes(10, **fixed)))


def xmodel(input_fix=6, output_fix=3):
    operators = [
        operator("image_fix", "data-fix", [1, 4, 6, 3], fix_point=input_fix, round_mode="DPU_ROUND"),
        operator("logits_fix", "conv2d-fix", [1, 10], "image_fix", fix_point=output_fix, round_mode="DPU_ROUND"),
        operator("logits_fix_", "fix2float", [1, 10], "logits_fix"),
    ]
    parts = {"USER": "image_fix", "DPU": "logits_fix", "CPU": "logits_fix_"}
    children = (
        field(
            10,
            field(1, f"on_{device}") + field(3, name) + attributes(5, device=device, dpu_name="DPUCZDX8G_ISA1_B4096"),
        )
        for device, name in parts.items()
    )
    return field(1, "tiny") + b"".join(operators) + field(10, field(1, "root") + b"".join(children))
