"""The error function and its complement."""

import math

from symgraph.compiler.llvm.math.exponential import exp, exp_of_sum, scale
from symgraph.compiler.llvm.math.floats import (
    FRACTION_BITS,
    absolute,
    at_most,
    clamp,
    leading_bits,
    polynomial,
    replaced,
    times_sign,
)
from symgraph.compiler.llvm.values import Value

# u / x - 1 in x^2 on |x| <= 4, where u = erf x / sqrt(1 - erf^2 x); error 4.1e-8.
_ERF_FLOAT32 = (
    0.12837921, 0.34221974, 0.08048016, 0.012590013, 0.0014600308, 9.3401795e-05, 2.5112275e-05,
    -1.5918862e-06, 2.1877294e-07,
)  # fmt: skip
# erf x / x - 1 in x^2 on |x| <= 1; error 1.6e-17.
_ERF_NEAR_ZERO = (
    0.12837916709551256, -0.37612638903183343, 0.1128379167093694, -0.02686617064195554,
    0.005223977596685582, -0.0008548325481358998, 0.0001205528034244448, -1.4924461671312153e-05,
    1.6444088092080933e-06, -1.6183405611595186e-07, 1.3613704228167459e-08, -7.601382750597012e-10,
)  # fmt: skip
# log erfc x in x - 1 on 1 <= x <= 6; error in erf of 1.3e-16.
_LOG_ERFC = (
    -1.849605509933249, -2.6389675142345745, -0.8431072563699874, -0.04156109781272172,
    0.010033823008591599, -0.00197788818103913, 0.00023726638746622209, 2.6425970504343145e-05,
    -2.7433664392715086e-05, 9.975041466084427e-06, -2.4163661255136265e-06, 3.9846403508190566e-07,
    -3.738401616571471e-08, 9.437491127313472e-11, 3.941306516814659e-10, -3.110263816234347e-11,
)  # fmt: skip
# (e^(-x^2) / erfc x - 1) / x - 2 in (x - 3) / (x + 3) on 0 <= x <= _ERFC_LIMIT;
# errors 2.4e-8 and 1.0e-16.
_ERFC = {
    32: (
        -0.4711479, 0.33617005, -0.09970271, -0.009243274, 0.025254734, -0.0077537256,
        -0.0043680076, 0.0036272656, 0.0004569624, -0.0006876772,
    ),
    64: (
        -0.47114791646106086, 0.33616997281999206, -0.09969972202010323, -0.009239989996650336,
        0.02520652137114786, -0.007796684717882287, -0.004104917369426849, 0.0038625712226634224,
        -9.604029848225536e-05, -0.0011810490978554115, 0.0004047931423233478,
        0.0002508218332442434, -0.00019869968423863173, -2.3240729546189838e-05,
        6.684110370701455e-05, -1.0026620652239023e-05, -1.7319658671489314e-05,
        6.953183089929684e-06, 3.389885704396588e-06, -2.485213209778339e-06,
        -4.5474416680865693e-07, 5.606416267434448e-07, 3.383087593537272e-08,
        -6.132275040438169e-08,
    ),
}  # fmt: skip
_ERFC_LIMIT = {32: 10.5, 64: 28}


def erf(x: Value) -> Value:
    if x.type.bits == 32:
        # u / sqrt(1 + u^2) needs neither pieces nor an exponential, and never exceeds one.
        x = clamp(x, -5, 5)
        u = polynomial(x * x, _ERF_FLOAT32).multiply_add(x, x)
        return u / u.multiply_add(u, 1).intrinsic("sqrt")
    magnitude = at_most(absolute(x), 6)
    small = polynomial(x * x, _ERF_NEAR_ZERO).multiply_add(x, x)
    large = 1 - exp(polynomial(magnitude - 1, _LOG_ERFC))
    return (magnitude < 1).select(small, times_sign(large, x))


def bell(x: Value, rate: float) -> tuple[Value, Value]:
    """e^(-rate x^2) as `scale`'s operands, for a rate that is a power of two."""
    # The exponential would magnify the rounding of x^2, so the square comes in two parts.
    head = leading_bits(x, (FRACTION_BITS[x.type.bits] + 1) // 2)
    return exp_of_sum(-rate * head * head, rate * (head - x) * (head + x))


def _fitted_divisor(x: Value) -> Value:
    slope = polynomial((x - 3) / (x + 3), _ERFC[x.type.bits])
    return x.multiply_add(2, x.multiply_add(slope, 1))


def reciprocal_erfcx(x: Value) -> Value:
    """e^(-x^2) / erfc x, for x >= 0. Beyond the fit, the asymptotic series serves."""
    terms = [math.prod(0.5 - n for n in range(1, k + 1)) for k in range(8)]
    return replaced(
        _fitted_divisor(x),
        x > _ERFC_LIMIT[x.type.bits],
        lambda: x * math.sqrt(math.pi) / polynomial(1 / (x * x), terms),
    )


def erfc(x: Value) -> Value:
    magnitude = at_most(absolute(x), _ERFC_LIMIT[x.type.bits])
    gaussian, exponent = bell(magnitude, 1)
    result = scale(gaussian / _fitted_divisor(magnitude), exponent)
    return (x < 0).select(2 - result, result)
