"""Every kind of callable that can be a step. Each calls work() once, and returns what it was given."""

import asyncio
import functools


def plain(work, first, /, second=2, *rest, named, other=5, **more):
    work()
    return first, second, rest, named, other, more


def recursive(work, depth):
    return recursive(work, depth - 1) if depth else work()


def failing(work):
    work()
    raise KeyError("on purpose")


async def coroutine(work, value):
    await asyncio.sleep(0.001)
    work()
    return value


def generator(work):
    yield work()


def make_closure(count):
    def closure(work):
        nonlocal count
        count += 1
        work()
        return count

    return closure


def decorate(function):
    @functools.wraps(function)
    def wrapper(*arguments, **named):
        return function(*arguments, **named)

    return wrapper


class Base:
    def method(self, work):
        return work()

    def __call__(self, work):
        return work()


class Model(Base):
    def own(self, work):
        return super().method(work)

    @staticmethod
    def static(work):
        return work()

    @classmethod
    def of_class(cls, work):
        return work()

    @decorate
    def decorated(self, work):
        return work()


closure = make_closure(0)
model = Model()
partial = functools.partial(recursive, depth=0)
unused = decorate(print)
