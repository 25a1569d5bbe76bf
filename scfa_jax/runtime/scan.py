"""A scan for recurrent networks, whose kernels get their gradient in one product each.

Automatic differentiation would add to every kernel's gradient at every step. With few rows, that
takes longer than the step's own products.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

Multiply = Callable[[int, Array], Array]  # From i and x to `x @ kernels[i]`.
Step = Callable[[Multiply, Any, Any], tuple[Any, Any]]


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def scan_with_kernels(step: Step, kernels: Sequence[Array], start: Any, inputs: Any) -> Any:
    """The outputs of `lax.scan`. `step(multiply, state, input)` uses each kernel exactly once.

    It must take all its arrays from its arguments, and none from the code around it.
    """
    return _scan(step, kernels, start, inputs, None)[0]


def _scan(step: Step, kernels: Sequence[Array], start: Any, inputs: Any, offsets: Any) -> Any:
    """Adds `offsets` to the products, and also returns what each kernel was multiplied by."""

    def body(state: Any, given: Any) -> Any:
        (x, offset), factors = given, {}

        def multiply(i: int, factor: Array) -> Array:
            factors[i] = factor
            return factor @ kernels[i] + (0 if offset is None else offset[i])

        state, output = step(multiply, state, x)
        return state, (output, [factors[i] for i in range(len(kernels))])

    return jax.lax.scan(body, start, (inputs, offsets))[1]


def _forward(step: Step, kernels: Sequence[Array], start: Any, inputs: Any) -> Any:
    scan = functools.partial(_scan, step, kernels)
    _, shapes = jax.eval_shape(scan, start, inputs, None)
    # The gradient of a zero that is added to a product is that of the product.
    zeros = [jnp.zeros((*x.shape[:-1], k.shape[-1])) for x, k in zip(shapes, kernels, strict=True)]
    outputs, pull_back, factors = jax.vjp(scan, start, inputs, zeros, has_aux=True)
    return outputs, (pull_back, factors, kernels)


def _backward(step: Step, kept: Any, gradient: Any) -> Any:
    pull_back, factors, kernels = kept
    dstart, dinputs, dproducts = pull_back(gradient)
    dkernels = [
        jax.vjp(functools.partial(jnp.matmul, factor), kernel)[1](dproduct)[0]
        for factor, kernel, dproduct in zip(factors, kernels, dproducts, strict=True)
    ]
    return dkernels, dstart, dinputs


scan_with_kernels.defvjp(_forward, _backward)
