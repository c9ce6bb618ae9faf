"""Why the evaluator could not see what a call runs."""

import enum


class LostSight(enum.Enum):
    """Each value completes the sentence "The call was not followed, because ..."."""

    UNKNOWN_CALLEE = "the code does not show what it calls"
    OUTSIDE_LIBRARY = "it hands a function or an object to a library that is not described"
    UNKNOWN_BASE = "the class has a base or a decorator from a library that is not described"
    ABSTRACT_METHOD = "the method is abstract, and the subclass is not known"
    UNKNOWN_OVERLOAD = "the code does not show which overload it picks"
    UNRELATED_IMPORT = "it is in another module, and is given nothing that bears on this file"
    RECURSION = "the function is running already"
    TOO_DEEP = "it is too many calls deep"
    TOO_MANY_RUNS = "the function has too many kinds of caller"
