"""Looks for what the installed software will need when it compiles."""

import os
from collections.abc import Collection
from functools import partial

from msgspec.structs import replace

from gpudoctor.probes.jit import caches, cuda_tools, host_tools
from gpudoctor.probes.jit.places import is_nameless
from gpudoctor.probes.tasks import Task
from gpudoctor.snapshot import Gap, Snapshot
from gpudoctor.snapshot.jit import CacheOwner, Jit, Tool

_TRIALS = {"c": host_tools.c_compilers, "c++": host_tools.cxx_compilers}


def with_jit(snapshot: Snapshot, deadline: float, compilers: dict[str, list[Tool]]) -> Snapshot:
    """Adds the facts, and the variables that they rest on."""
    environ = os.environ
    builds = {build.name: build for build in snapshot.builds if build.backend != "cpu" and build.location}
    python = snapshot.environment and snapshot.environment.python
    has_nvcc = _has_nvcc(snapshot)
    triton = builds.get("triton")
    tools: list[Tool] = []
    owners: list[CacheOwner] = []
    gaps: list[Gap] = []
    languages = _languages(builds, snapshot)
    compilers |= _tried([each for each in languages if each not in compilers], deadline, gaps)
    if triton and python:
        tools += compilers.get("c", ())
        if all(build.backend != "rocm" for build in builds.values()):
            tools = [host_tools.tried_on_triton(cc, triton.location or "", python, deadline) for cc in tools]
        tools += host_tools.python_headers(python, environ)
        tools += cuda_tools.triton_tools(triton, environ, deadline)
        owners.append("triton")
    if triton and "torch" in builds:
        owners.append("inductor")
        tools += compilers.get("c++", ()) if "c++" in languages else ()
        if has_nvcc:
            owners.append("extensions")
    if has_nvcc:
        owners.append("temporary")
    if "cupy" in builds and environ.get("CUPY_CACHE_IN_MEMORY", "0") == "0":
        owners.append("cupy")
    for name in ("jax", "tensorflow"):
        if name in builds and builds[name].backend == "cuda":
            tools += cuda_tools.xla_tools(builds[name], snapshot, environ)
    flawed = caches.flawed_caches(owners, environ)
    if "inductor" in owners and (flawed or is_nameless()):
        from gpudoctor.probes.jit.inductor import with_imports

        flawed = with_imports(flawed, builds, environ)
    link = cuda_tools.driver_link(triton, environ) if triton else None
    spare = caches.spare_folder() if flawed else None
    jit = Jit(tuple(tools), link, flawed, spare, caches.file_limit() if triton else None)
    names = [tool.variable for tool in tools] + [cache.variable for cache in flawed]
    if link:
        names.append(link.variable)
    variables = (snapshot.variables or {}) | {name: environ[name] for name in names if name}
    snapshot = replace(snapshot, gaps=(*snapshot.gaps, *gaps))
    return replace(snapshot, jit=jit, variables=variables) if jit != Jit() else snapshot


def tried_compilers(snapshot: Snapshot, deadline: float) -> dict[str, list[Tool]]:
    """Those that `with_jit` will want, going by the names of the packages alone."""
    return _tried(_languages({package.provides for package in snapshot.packages}, snapshot), deadline, [])


def _has_nvcc(snapshot: Snapshot) -> bool:
    toolkit = snapshot.toolkit("cuda")
    return bool(toolkit and toolkit.compiler)


def _languages(imports: Collection[str | None], snapshot: Snapshot) -> list[str]:
    if "triton" not in imports:
        return []
    needs_cxx = "torch" in imports and (_has_nvcc(snapshot) or "CXX" in os.environ)
    return ["c", "c++"] if needs_cxx else ["c"]


def _tried(languages: list[str], deadline: float, gaps: list[Gap]) -> dict[str, list[Tool]]:
    """Each trial takes as long as starting its compiler, so they run side by side."""

    def trial(language: str) -> list[Tool]:
        return list(_TRIALS[language](os.environ, deadline))

    tasks = {each: Task(f"{each.upper()} compiler", partial(trial, each)) for each in languages}
    return {language: tools for language, task in tasks.items() if (tools := task.result(deadline, gaps))}
