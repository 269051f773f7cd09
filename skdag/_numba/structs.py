"""Pass named tuples to kernels by reference.

Numba spreads a tuple over one argument for each word of each array in it. A score has hundreds,
which every call copies and every signature makes the compiler work through. A struct is laid out
once, when Python calls a kernel, and from there on is one pointer.
"""

from hashlib import sha256
from typing import Any, TypeVar

from llvmlite import ir
from numba import typeof, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

Class = TypeVar("Class", bound=type)


def struct(cls: Class) -> Class:
    """Mark a named tuple. Kernels can read its fields by name, but not unpack or build one."""
    typeof_impl.register(cls)(lambda value, context: _Struct(value))
    return cls


class _Struct(types.Type):
    def __init__(self, example: Any) -> None:
        self.fields = dict(zip(example._fields, map(typeof, example), strict=True))
        # The name tells types apart, and is part of every function's name in the machine code.
        super().__init__(
            f"{type(example).__name__}_{sha256(repr(self.fields).encode()).hexdigest()[:12]}"
        )

    def layout(self, context: Any) -> ir.Type:
        """Return the fields side by side, with those of inner structs in place."""
        return ir.LiteralStructType(
            field.layout(context) if isinstance(field, _Struct) else context.get_value_type(field)
            for field in self.fields.values()
        )


register_model(_Struct)(models.OpaqueModel)


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Struct

    def resolve(self, kind: _Struct, name: str) -> Any:
        return kind.fields.get(name)


@lower_getattr_generic(_Struct)
def _get_field(context: Any, builder: Any, kind: _Struct, address: Any, name: str) -> Any:
    fields = builder.bitcast(address, kind.layout(context).as_pointer())
    field = cgutils.gep_inbounds(builder, fields, 0, list(kind.fields).index(name))
    if isinstance(kind.fields[name], _Struct):
        return builder.bitcast(field, address.type)
    return _load_constant(builder, field)


def _load_constant(builder: Any, address: Any) -> Any:
    """Load word by word, and promise of each that it never changes, so that loops vectorise."""
    layout = address.type.pointee
    if not isinstance(layout, ir.Aggregate):
        word = builder.load(address)
        word.set_metadata("invariant.load", builder.module.add_metadata([]))
        return word
    value = layout(ir.Undefined)
    for index in range(len(layout)):
        part = _load_constant(builder, cgutils.gep_inbounds(builder, address, 0, index))
        value = builder.insert_value(value, part, index)
    return value


@unbox(_Struct)
def _unbox(kind: _Struct, value: Any, unboxer: Any) -> NativeValue:
    address = cgutils.alloca_once(unboxer.builder, kind.layout(unboxer.context))
    _fill(kind, value, address, unboxer)
    is_error = unboxer.pyapi.c_api_error()
    return NativeValue(unboxer.builder.bitcast(address, cgutils.voidptr_t), is_error)


def _fill(kind: _Struct, value: Any, address: Any, unboxer: Any) -> None:
    builder, python = unboxer.builder, unboxer.pyapi
    for index, field in enumerate(kind.fields.values()):
        item = python.tuple_getitem(value, index)
        place = cgutils.gep_inbounds(builder, address, 0, index)
        if isinstance(field, _Struct):
            _fill(field, item, place, unboxer)
        elif isinstance(field, types.Array):  # the dispatcher has checked its type
            python.numba_array_adaptor(item, builder.bitcast(place, cgutils.voidptr_t))
        else:
            builder.store(unboxer.unbox(field, item).value, place)
