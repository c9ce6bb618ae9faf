"""The fix for JAX101, JAX102 and JAX108: free functions if they are enough, or else a pytree."""

from flake8_jax.finding import Fix, NoFixError
from flake8_jax.fixes import free_function, pytree
from flake8_jax.fixes.preconditions.method_inputs import inputs_of
from flake8_jax.limits import MAX_METHODS_FIXED
from flake8_jax.model.classes import Class
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.staleness.jitted_methods import JittedMethod, JittedMethods

# Each finding of a class would repeat an edit of every method.


def for_class(facts: Facts, methods: list[JittedMethod]) -> Fix:
    """For the one finding that stands for several methods."""
    first, *others = methods
    return facts[_Choices].fix([first, *[each for each in others if not each.is_silenced]])


def for_method(facts: Facts, method: JittedMethod) -> Fix:
    is_early = method in facts[JittedMethods].of(method.cls)[:MAX_METHODS_FIXED]
    return facts[_Choices].fix([method]) if is_early else free_function.extract(facts, [method])


class _Choices:
    """Functions come first, since they cannot affect subclasses or other users of the class."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._registrations: dict[Class, Fix | str] = {}

    def fix(self, methods: list[JittedMethod]) -> Fix:
        registration = self._registration(methods[0].cls)
        if isinstance(registration, Fix):
            return registration
        try:
            return free_function.extract(self._facts, methods)
        except NoFixError as error:
            reasons = dict.fromkeys(filter(None, [str(error), registration]))
            raise NoFixError(", and ".join(reasons)) from None

    def _registration(self, cls: Class) -> Fix | str:
        """Or why there is none, which is empty if no method needs it."""
        if cls not in self._registrations:
            try:
                is_needed = not all(map(self._can_move, self._facts[JittedMethods].of(cls)))
                self._registrations[cls] = pytree.register(self._facts, cls) if is_needed else ""
            except NoFixError as error:
                self._registrations[cls] = str(error)
        return self._registrations[cls]

    def _can_move(self, method: JittedMethod) -> bool:
        try:
            inputs_of(self._facts, method)
        except NoFixError:
            return False
        return True
