"""Lets a kernel hand a named tuple of arrays to its steps as one pointer.

numba passes seven words for each array. With some twenty arrays, that takes longer than most steps
do.
"""
# mypy: disable-error-code="misc, no-untyped-call, untyped-decorator"

from typing import Any

from numba.core import cgutils, types
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model


class Reference(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Reference({dtype})")


@register_model(Reference)
class _Pointer(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: Reference) -> None:
        super().__init__(manager, reference, manager[reference.dtype].get_value_type().as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):
    key = Reference

    def generic_resolve(self, reference: Reference, field: str) -> Any:
        return dict(zip(reference.dtype.fields, reference.dtype.types, strict=True)).get(field)


@lower_getattr_generic(Reference)
def _field(context: Any, builder: Any, reference: Reference, pointer: Any, field: str) -> Any:
    place = reference.dtype.fields.index(field)
    value = builder.load(cgutils.gep_inbounds(builder, pointer, 0, place))
    return impl_ret_borrowed(context, builder, reference.dtype[place], value)


@intrinsic
def by_reference(_typing: Any, bundle: Any) -> Any:
    """Only for an argument of the calling kernel: the caller then keeps its arrays alive."""

    def on_the_stack(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once_value(builder, arguments[0])

    return Reference(bundle)(bundle), on_the_stack
