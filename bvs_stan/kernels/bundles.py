"""Named tuples that kernels pass by address, made with numba's extension API.

numba passes a tuple as all the numbers in it, seven or more for each array, so that a call with a
chain's state has hundreds of arguments. Those are slow to compile and to copy. A bundle is one.

A function that reads a bundle's field is also built small, with no loop vectorised or unrolled.
So a loop that is where the time goes belongs in a function that is given arrays or plain tuples.
"""

from typing import Any, TypeVar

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

Fields = TypeVar("Fields", bound=tuple[Any, ...])


def bundle(fields: type[Fields]) -> type[Fields]:
    """Pass this named tuple by address. A kernel can read its fields, and cannot return it."""
    typeof_impl.register(
        fields, lambda value, _: _Bundle(types.NamedTuple(tuple(map(typeof, value)), fields))
    )
    return fields


class _Bundle(types.Type):
    def __init__(self, contents: Any) -> None:
        self.contents = contents
        super().__init__(f"Bundle({contents})")

    @property
    def key(self) -> Any:
        return self.contents


@register_model(_Bundle)
class _Address(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Bundle) -> None:
        super().__init__(manager, kind, manager.lookup(kind.contents).get_value_type().as_pointer())


@unbox(_Bundle)
def _unbox(kind: _Bundle, value: Any, c: Any) -> NativeValue:
    """Put the tuple on the stack of the wrapper that Python calls, until the kernel returns."""
    # The wrapper is long and runs once a call, so optimising it would not pay.
    c.builder.function.attributes.add("noinline")
    c.builder.function.attributes.add("optnone")
    native = c.unbox(kind.contents, value)
    address = cgutils.alloca_once_value(c.builder, native.value)

    def release() -> None:
        if native.cleanup:
            native.cleanup()
        c.context.nrt.decref(c.builder, kind.contents, c.builder.load(address))

    return NativeValue(address, native.is_error, release)


@infer_getattr
class _FieldTypes(AttributeTemplate):
    key = _Bundle

    def generic_resolve(self, kind: _Bundle, name: str) -> Any:  # type: ignore[override]
        return dict(zip(kind.contents.fields, kind.contents.types, strict=True)).get(name)


@lower_getattr_generic(_Bundle)
def _field(context: Any, builder: Any, kind: _Bundle, address: Any, name: str) -> Any:
    builder.function.attributes.add("optsize")
    place = kind.contents.fields.index(name)
    value = builder.load(cgutils.gep_inbounds(builder, address, 0, place))
    if context.enable_nrt:
        context.nrt.incref(builder, kind.contents[place], value)
    return value
