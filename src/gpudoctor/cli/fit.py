"""`gpudoctor fit`."""

import sys
from typing import Annotated

import typer

from gpudoctor.cli import options
from gpudoctor.cli.output import FailOn, emit_json, emit_text, exit_for
from gpudoctor.commands import PROBE_TIMEOUT_S

Model = Annotated[
    str,
    typer.Argument(
        metavar="MODEL", help="A folder, a safetensors or GGUF file, a Hugging Face or Ollama name, or 70b."
    ),
]
Pooled = Annotated[
    bool | None,
    typer.Option("--pool/--compare", help="Share the model among the GPUs, or judge each alone."),
]
Memory = Annotated[str | None, typer.Option(metavar="SIZE", help="What is free on each GPU: 24GB.")]
Engine = Annotated[str | None, typer.Option(metavar="NAME", help="transformers, vllm, llama.cpp or ollama.")]
Context = Annotated[str | None, typer.Option(metavar="TOKENS", help="Of each sequence: 8192, 32k.")]
Batch = Annotated[int, typer.Option(metavar="N", help="Sequences at once.")]
Dtype = Annotated[
    str | None,
    typer.Option("--dtype", "--quant", metavar="TYPE", help="Of the weights: bf16, fp8, nf4, awq, q4_k_m."),
]
CacheType = Annotated[str | None, typer.Option(metavar="TYPE", help="Of the cache: f16, fp8, q8_0, q4_0.")]
Train = Annotated[str | None, typer.Option(metavar="KIND", help="Size training: full, lora or qlora.")]
Rank = Annotated[int, typer.Option(metavar="N", help="Of LoRA's adapters.")]
Checkpointing = Annotated[bool, typer.Option(help="Train with gradient checkpointing.")]


def command(
    model: Model,
    gpus: options.Gpus = None,
    pool: Pooled = None,
    memory: Memory = None,
    source: options.From = None,
    engine: Engine = None,
    context: Context = None,
    batch: Batch = 1,
    dtype: Dtype = None,
    cache_type: CacheType = None,
    train: Train = None,
    rank: Rank = 16,
    checkpointing: Checkpointing = True,
    as_json: options.Json = False,
    fail_on: options.Fail = FailOn.error,
    timeout: options.Timeout = PROBE_TIMEOUT_S,
    compat: options.Compat = None,
) -> None:
    """Say whether a language model fits in GPU memory.

    Only the headers of its files are read. If it does not fit, this says what would.
    """
    from gpudoctor.commands.fit.report import fit

    report = fit(
        model,
        gpu=gpus or (),
        pool=pool,
        memory=memory,
        source=source,
        engine=engine,
        context=context,
        batch=batch,
        dtype=dtype,
        cache_type=cache_type,
        train=train,
        rank=rank,
        checkpointing=checkpointing,
        timeout=timeout,
        compat=compat,
        announce=lambda line: print(line, file=sys.stderr, flush=True),
    )
    if as_json:
        emit_json(report)
    else:
        from gpudoctor.render.text.fit import print_fit

        emit_text(print_fit, report, verbose=False)
    exit_for(report.status, fail_on)
