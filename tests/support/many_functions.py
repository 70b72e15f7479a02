"""Programs of any size, made quickly from assembly."""


def many_functions(count: int, length: int) -> str:
    """`main` calls f0, f1 and so on once each. Each has `length` instructions, and calls `leaf`."""

    def function(name: str, body: str) -> str:
        return f".type {name},%function\n{name}:\n{body}\n.size {name},.-{name}\n"

    def framed(body: str) -> str:
        return f"stp x29, x30, [sp, -16]!\n{body}\nldp x29, x30, [sp], 16\nret"

    add_one = 0x91000400  # The assembler is far slower with `.rept`.
    work = framed(f".fill {length - 4}, 4, {add_one}\nbl leaf")
    calls = "".join(f"bl f{n}\n" for n in range(count))
    return (
        ".globl main\n"
        + function("main", framed(calls + "mov w0, 0"))
        + function("leaf", "ret")
        + "".join(function(f"f{n}", work) for n in range(count))
    )
