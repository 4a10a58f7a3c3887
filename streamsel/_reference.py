"""Named tuples by reference in kernels.

numba passes a tuple as one argument for each word in it, which for a model is several hundred. Passing a pointer
in its place halves the time to compile the loop.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, overload, register_model


def by_reference[T](fields: T) -> T:
    """Return what steps read as they would the named tuple. It holds until the calling kernel returns."""
    return fields


class Reference(types.Type):  # type: ignore[misc]
    def __init__(self, target: Any) -> None:
        self.target, self.instance_class = target, target.instance_class
        super().__init__(f"&{target.name}")


@register_model(Reference)
class _Pointer(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Reference) -> None:
        super().__init__(manager, kind, manager.lookup(kind.target).get_value_type().as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = Reference

    def generic_resolve(self, kind: Reference, name: str) -> Any:
        field = kind.target[kind.target.fields.index(name)]
        return Reference(field) if isinstance(field, types.NamedTuple) else field


def _load_field(context: Any, builder: Any, kind: Reference, pointer: Any, name: str) -> Any:
    place = kind.target.fields.index(name)
    address = cgutils.gep_inbounds(builder, pointer, 0, place)
    return address if isinstance(kind.target[place], types.NamedTuple) else builder.load(address)


def _address(_: Any, fields: Any) -> Any:
    return Reference(fields)(fields), lambda context, builder, signature, args: cgutils.alloca_once_value(
        builder, args[0]
    )


lower_getattr_generic(Reference)(_load_field)
_address_of = intrinsic(_address)
overload(by_reference, strict=False, inline="always", jit_options={"_nrt": False})(
    lambda fields: lambda fields: _address_of(fields)
)
