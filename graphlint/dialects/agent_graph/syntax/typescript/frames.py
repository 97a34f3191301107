"""Enumeration of the activations of a function or loop body."""

from collections.abc import Iterator
from itertools import islice

from graphlint.source import MAX_INCLUDE_DEPTH

from .evaluator import Evaluator
from .functions import create_frame
from .library import iter_callback_arguments, list_array_like
from .module import Function, Site
from .nodes import get_field, get_field_or_self, unwrap_expression
from .points_to import Analysis, Invocation, InvocationKind
from .points_to.builtins import ITERATION_METHODS
from .terms import Closure, Frame, Term, is_closed_array

_MAX_FRAMES = 1000


class FrameEnumerator:
    def __init__(self, evaluator: Evaluator, analysis: Analysis) -> None:
        self._evaluator, self._analysis = evaluator, analysis
        self._frames: dict[Function | None, list[Frame]] = {None: [evaluator.root_frame]}
        self.origins: dict[Frame, Site] = {}  # the call in the entry file that leads to a frame in another file

    def list_frames(self, function: Function | None, depth: int = 0) -> list[Frame]:
        """Return frames that cover every activation of `function`.

        There is one for each call or iteration with known arguments. One with unknown parameters covers the rest.
        """
        if function is None or function in self._frames:
            return self._frames[function]
        self._frames[function] = [Frame(function, self._evaluator.root_frame)]  # the result for a recursive call
        if depth < MAX_INCLUDE_DEPTH:
            parents = self.list_frames(function.parent, depth + 1)
            if function.is_loop:
                activations = self._iter_loop_frames(function, parents)
            else:
                activations = self._iter_call_frames(function, parents, depth)
            frames = list(islice(activations, _MAX_FRAMES + 1))
            if not 0 < len(frames) <= _MAX_FRAMES:
                frames = [self._inherit_origin(Frame(function, parent), parent, *frames) for parent in parents]
            self._frames[function] = frames
        return self._frames[function]

    def _inherit_origin(self, frame: Frame, *sources: Frame) -> Frame:
        if origin := next(filter(None, map(self.origins.get, sources)), None):
            self.origins[frame] = origin
        return frame

    def _iter_loop_frames(self, loop: Function, parents: list[Frame]) -> Iterator[Frame]:
        for parent in parents:
            iterable = self._evaluator.evaluate_node(loop.module, get_field(loop.node, "right"), parent)
            if not is_closed_array(iterable.value):
                yield self._inherit_origin(Frame(loop, parent), parent)
                continue
            for item in iterable.value:
                frame = create_frame(self._evaluator, Closure(loop, parent), [item], iterable)
                yield self._inherit_origin(frame, parent)

    def _iter_call_frames(self, function: Function, parents: list[Frame], depth: int) -> Iterator[Frame]:
        entry = self._evaluator.project.entry
        if function.module is entry and not function.parameters:
            return
        unknown_frames = [self._inherit_origin(Frame(function, parent), parent) for parent in parents]
        has_unknown_call = False
        for invocation in self._analysis.invocations.get(function, ()):
            for caller in self.list_frames(invocation.caller, depth + 1):
                origin = invocation.site if invocation.site.module is entry else self.origins.get(caller)
                frames = self._evaluate_invocation(function, parents, invocation, caller)
                if origin:
                    self.origins.update(dict.fromkeys(unknown_frames if frames is None else frames, origin))
                has_unknown_call |= frames is None
                yield from frames or ()
        if has_unknown_call:
            yield from unknown_frames

    def _evaluate_invocation(
        self, function: Function, parents: list[Frame], invocation: Invocation, caller: Frame
    ) -> list[Frame] | None:
        """Return the frames of `function` that `invocation` creates, or None if the arguments are not known."""
        evaluator, (module, call) = self._evaluator, invocation.site
        argument_list, site = call.child_by_field_name("arguments"), Term(None, module, call)
        if invocation.kind is InvocationKind.EXTERNAL or argument_list is None or argument_list.type != "arguments":
            return None
        if invocation.kind is InvocationKind.CALLBACK:
            return self._unroll_callback(
                function, site, evaluator.evaluate_items(module, argument_list, caller), caller
            )
        callee = evaluator.evaluate_node(module, get_field_or_self(call, "function"), caller).value
        if isinstance(callee, Closure):
            return [evaluator.get_callee_frame(callee, module, call, caller)] if callee.function is function else []
        if self._analysis.callee_counts[invocation.site] > 1:
            return None  # the arguments may be meant for another callee
        arguments = evaluator.evaluate_items(module, argument_list, caller)
        return [create_frame(evaluator, Closure(function, parent), arguments, site) for parent in parents]

    def _unroll_callback(
        self, function: Function, site: Term, arguments: list[Term], caller: Frame
    ) -> list[Frame] | None:
        """Return the frames of `function` for a call such as `array.map(callback)`, if both operands are known."""
        evaluator, module = self._evaluator, site.module
        callee = unwrap_expression(get_field_or_self(site.node, "function"))
        if callee.type != "member_expression" or not arguments:
            return None
        if module.get_text(get_field(callee, "property")) in ITERATION_METHODS:
            callback, array = arguments[0].value, evaluator.evaluate_node(module, get_field(callee, "object"), caller)
        elif module.get_text(callee) == "Array.from" and len(arguments) == 2:
            callback, array = arguments[1].value, site.with_value(list_array_like(evaluator, arguments[0]))
        else:
            return None
        if not (isinstance(callback, Closure) and is_closed_array(array.value)):
            return None
        if callback.function is not function:
            return []
        return [create_frame(evaluator, callback, call, site) for call in iter_callback_arguments(array, site)]
