"""`TrainingConfig` and its updaters. They define graph ops, so a whole step compiles as one."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, fields
from typing import Annotated, Any, ClassVar, TypeAlias

from symgraph.core.errors import InvalidArgumentError
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.arithmetic import Abs, Maximum
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.functions import Sqrt
from symgraph.training.schedules import Rate
from symgraph.training.settings import (
    Count,
    Fraction,
    NonNegative,
    Positive,
    Settings,
    non_negative,
    optional,
    positive,
)

State: TypeAlias = dict[str, SDVariable]
STEPS = "steps"
"""The one slot that is a scalar: how often its variable has been updated, this step included."""


class Updater(Settings):
    """The base of updaters. A step subtracts `learning_rate * direction` from each variable.

    A subclass declares its settings as fields, names its `slots`, and defines `direction`. In the
    subclasses' formulas, `g` is the gradient, `t` counts updates from 1, and all that is remembered
    starts at 0.

    Parameters
    ----------
    learning_rate
        A number or a `Schedule`.
    """

    learning_rate: Rate = 1e-3
    slots: ClassVar[tuple[str, ...]] = ()
    """What is remembered for each variable. Each starts as zeros of the variable's shape."""

    def direction(self, gradient: SDVariable, state: State) -> SDVariable:
        """What to subtract from a variable, before the rate scales it.

        Parameters
        ----------
        gradient
            The variable's gradient, after clipping and penalties.
        state
            The variable's slots by name. This method replaces them by their next values.
        """
        raise NotImplementedError


def _average(state: State, slot: str, value: SDVariable, decay: float) -> SDVariable:
    state[slot] = decay * state[slot] + (1 - decay) * value
    return state[slot]


def _unbiased(average: SDVariable, decay: float, steps: SDVariable) -> SDVariable:
    """Makes up for the zeros that an average starts from."""
    return average * cast(1 / (1 - decay**steps), average.dtype)


class Sgd(Updater):
    """Plain gradient descent: `w -= learning_rate * g`, for the gradient `g`.

    Parameters
    ----------
    learning_rate
        A number or a `Schedule`.
    """

    def direction(self, gradient: SDVariable, state: State) -> SDVariable:
        return gradient


class Nesterovs(Updater):
    """Nesterov's momentum.

    For the gradient `g`, `v = momentum * v + g` and `w -= learning_rate * (g + momentum * v)`.

    Parameters
    ----------
    learning_rate
        A number or a `Schedule`.
    momentum
        The share of the velocity `v` that a step keeps, in [0, 1).
    """

    learning_rate: Rate = 0.1
    momentum: Fraction = 0.9
    slots = ("velocity",)

    def direction(self, gradient: SDVariable, state: State) -> SDVariable:
        state["velocity"] = self.momentum * state["velocity"] + gradient
        return gradient + self.momentum * state["velocity"]


class Adam(Updater):
    """Kingma and Ba (2015), algorithm 1.

    `m` and `v` are moving averages of the gradient and of its square, each divided by `1 - beta**t`
    at update `t`. Then `w -= learning_rate * m / (sqrt(v) + epsilon)`. For AdamW, give
    `TrainingConfig` a `weight_decay`.

    Parameters
    ----------
    learning_rate
        A number or a `Schedule`.
    beta1, beta2
        The shares of `m` and of `v` that a step keeps, in [0, 1).
    epsilon
        Keeps the divisor above 0.
    """

    beta1: Fraction = 0.9
    beta2: Fraction = 0.999
    epsilon: Positive = 1e-8
    slots: ClassVar[tuple[str, ...]] = (STEPS, "mean", "spread")

    def direction(self, gradient: SDVariable, state: State) -> SDVariable:
        _average(state, "mean", gradient, self.beta1)
        return self._numerator(gradient, state) / (self._scale(gradient, state) + self.epsilon)

    def _numerator(self, gradient: SDVariable, state: State) -> SDVariable:
        return _unbiased(state["mean"], self.beta1, state[STEPS])

    def _scale(self, gradient: SDVariable, state: State) -> SDVariable:
        return Sqrt.of(_unbiased(self._spread(gradient, state), self.beta2, state[STEPS]))

    def _spread(self, gradient: SDVariable, state: State) -> SDVariable:
        return _average(state, "spread", gradient * gradient, self.beta2)


class AdaMax(Adam):
    """Adam, scaled by a decaying maximum of the gradient's size.

    For the gradient `g`, `u = max(beta2 * u, abs(g))` takes the place of Adam's `sqrt(v)`.

    Parameters
    ----------
    learning_rate, beta1, beta2, epsilon
        As for `Adam`.
    """

    def _scale(self, gradient: SDVariable, state: State) -> SDVariable:
        state["spread"] = Maximum.of(self.beta2 * state["spread"], Abs.of(gradient))
        return state["spread"]


class Nadam(Adam):
    """Adam with Nesterov's momentum: Dozat (2016), with a constant `beta1`.

    Adam's numerator becomes `beta1 * m / (1 - beta1**(t + 1)) + (1 - beta1) * g / (1 - beta1**t)`,
    for the gradient `g` and its uncorrected average `m`.

    Parameters
    ----------
    learning_rate, beta1, beta2, epsilon
        As for `Adam`.
    """

    def _numerator(self, gradient: SDVariable, state: State) -> SDVariable:
        ahead = _unbiased(state["mean"], self.beta1, state[STEPS] + 1)
        return self.beta1 * ahead + (1 - self.beta1) * _unbiased(gradient, self.beta1, state[STEPS])


class AMSGrad(Adam):
    """Adam, scaled by the largest average of squares so far: Reddi et al. (2018).

    The maximum is taken before the correction by `1 - beta2**t`.

    Parameters
    ----------
    learning_rate, beta1, beta2, epsilon
        As for `Adam`.
    """

    slots = (*Adam.slots, "largest")

    def _spread(self, gradient: SDVariable, state: State) -> SDVariable:
        state["largest"] = Maximum.of(state["largest"], super()._spread(gradient, state))
        return state["largest"]


class AdaBelief(Adam):
    """Adam, scaled by the gradient's distance from its average: Zhuang et al. (2020).

    For the gradient `g` and its average `m`, `v = beta2 * v + (1 - beta2) * (g - m)**2 + epsilon`.

    Parameters
    ----------
    learning_rate, beta1, beta2, epsilon
        As for `Adam`.
    """

    epsilon: Positive = 1e-14

    def _spread(self, gradient: SDVariable, state: State) -> SDVariable:
        surprise = gradient - state["mean"]
        state["spread"] = _average(state, "spread", surprise * surprise, self.beta2) + self.epsilon
        return state["spread"]


class AdaGrad(Updater):
    """Scales by the root of the sum of all squared gradients.

    For the gradient `g`, `s += g**2` and `w -= learning_rate * g / (sqrt(s) + epsilon)`.

    Parameters
    ----------
    learning_rate
        A number or a `Schedule`.
    epsilon
        Keeps the divisor above 0.
    """

    learning_rate: Rate = 0.1
    epsilon: Positive = 1e-6
    slots = ("squares",)

    def direction(self, gradient: SDVariable, state: State) -> SDVariable:
        state["squares"] = state["squares"] + gradient * gradient
        return gradient / (Sqrt.of(state["squares"]) + self.epsilon)


class AdaDelta(Updater):
    """Zeiler (2012), which is the rule at the default rate of 1.

    The move is `g * sqrt((d + epsilon) / (s + epsilon))`, where `s` averages the squares of the
    gradients `g`, and `d` those of the earlier moves.

    Parameters
    ----------
    learning_rate
        A number or a `Schedule`, which scales the move.
    rho
        The share of each average that a step keeps, in [0, 1).
    epsilon
        Keeps the divisor above 0, and sets the size of the first moves.
    """

    learning_rate: Rate = 1.0
    rho: Fraction = 0.95
    epsilon: Positive = 1e-6
    slots = ("squares", "moves")

    def direction(self, gradient: SDVariable, state: State) -> SDVariable:
        squares = _average(state, "squares", gradient * gradient, self.rho)
        move = gradient * Sqrt.of((state["moves"] + self.epsilon) / (squares + self.epsilon))
        _average(state, "moves", move * move, self.rho)
        return move


class RmsProp(Updater):
    """Scales by the root of a moving average of squared gradients.

    For the gradient `g` and that average `s`, `w -= learning_rate * g / (sqrt(s) + epsilon)`.

    Parameters
    ----------
    learning_rate
        A number or a `Schedule`.
    decay
        The share of `s` that a step keeps, in [0, 1).
    epsilon
        Keeps the divisor above 0.
    """

    decay: Fraction = 0.95
    epsilon: Positive = 1e-8
    slots = ("squares",)

    def direction(self, gradient: SDVariable, state: State) -> SDVariable:
        squares = _average(state, "squares", gradient * gradient, self.decay)
        return gradient / (Sqrt.of(squares) + self.epsilon)


def _updater(value: object) -> Updater:
    if not isinstance(value, Updater) or type(value) is Updater:
        raise InvalidArgumentError(f"expected an updater such as sg.Adam(1e-3), not {value!r}")
    return value


class Group(Settings):
    """What some weights have of their own. None leaves a setting to the configuration."""

    rate_scale: NonNegative = 1.0
    weight_decay: Annotated[float | None, optional(non_negative)] = None
    l1: Annotated[float | None, optional(non_negative)] = None
    l2: Annotated[float | None, optional(non_negative)] = None


def _groups(value: Any) -> tuple[tuple[str, Group], ...]:
    """Pairs, since a configuration is hashed, and the order counts."""
    groups, known = [], [field.name for field in fields(Group)]
    if value is not None and not isinstance(value, Mapping | tuple):
        raise InvalidArgumentError(f"expected a dict from patterns to settings, not {value!r}")
    for pattern, group in dict(value or {}).items():
        if not isinstance(pattern, str):
            raise InvalidArgumentError(f"a pattern must be text, not {pattern!r}")
        if isinstance(group, Mapping) and set(group) <= set(known):
            group = Group(**group)
        if not isinstance(group, Group):
            raise InvalidArgumentError(
                f"the group {pattern!r} must be a dict with some of {known}, not {group!r}"
            )
        groups.append((pattern, group))
    return tuple(groups)


class TrainingConfig(Settings):
    """A step clips the gradients, adds L1 and L2, runs the updater, and then decays the weights.

    Parameters
    ----------
    updater
        Such as `Adam(1e-3)`, with its rate or schedule.
    l1, l2
        `l1 * sign(w) + l2 * w` joins each gradient.
    weight_decay
        Each update also subtracts `rate * weight_decay * w`.
    clip_value, clip_norm
        Bounds on each element of the gradients, and then on the 2-norm of them all.
    accumulate
        How many batches make one update. They count as one large batch.
    groups
        From patterns such as "*bias" to dicts with any of `rate_scale`, `weight_decay`, `l1` and
        `l2`. A weight takes the first that matches. A pattern that matches no weight is an error.

    Examples
    --------
    >>> no_decay = {"*bias": {"weight_decay": 0}}
    >>> config = sg.TrainingConfig(sg.Adam(1e-3), weight_decay=0.1, groups=no_decay)
    >>> config.updater.learning_rate
    0.001
    """

    updater: Annotated[Updater, _updater]
    _: KW_ONLY
    l1: NonNegative = 0.0
    l2: NonNegative = 0.0
    weight_decay: NonNegative = 0.0
    clip_value: Annotated[float | None, optional(positive)] = None
    clip_norm: Annotated[float | None, optional(positive)] = None
    accumulate: Count = 1
    groups: Annotated[Any, _groups] = ()
