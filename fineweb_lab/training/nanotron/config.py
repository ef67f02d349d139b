"""A run's settings in nanotron's own format."""

from pathlib import Path

import yaml

from fineweb_lab.training.job import Job


def write_config(job: Job, checkpoints: Path, rank: int) -> Path:
    """Write the YAML file that the trainer wants, and return its path."""
    scale, shape, optimizer, layout = job.scale, job.scale.model, job.scale.optimizer, job.layout
    # nanotron's own pointer to the latest checkpoint can be left half written.
    whole = [marker.parent for marker in checkpoints.glob("*/curve.json")]
    resume = max(whole, key=lambda folder: int(folder.name), default=job.first_checkpoint)
    decay_start = optimizer.decay_start(scale.steps)
    config = {
        "general": {"project": "fineweb_lab", "run": job.key, "seed": job.order.seed},
        "parallelism": {"dp": layout.processes, "pp": 1, "tp": 1, "pp_engine": "1f1b"},
        "model": {
            "model_config": {"is_llama_config": True, **shape.llama_config(scale.sequence)},
            "init_method": {"std": shape.init_std},
            "dtype": "bfloat16" if job.numerics.weights == "bf16" else "float32",
        },
        "tokenizer": {"tokenizer_name_or_path": scale.tokenizer.name},
        "checkpoints": {
            "checkpoints_path": str(checkpoints),
            "checkpoint_interval": scale.steps + 1,  # The trainer saves by the clock instead.
            "resume_checkpoint_path": resume and str(resume),
            "checkpoints_path_is_shared_file_system": True,
        },
        "logging": {"log_level": "info", "log_level_replica": "warning"},
        "tokens": {
            "sequence_length": scale.sequence,
            "train_steps": job.last_step,
            "micro_batch_size": layout.micro_batch,
            "batch_accumulation_per_replica": layout.passes(scale.batch, rank),
        },
        "optimizer": {
            # These two keep it from wrapping the model in DDP. The optimiser is ours.
            "zero_stage": 1,
            "accumulate_grad_in_fp32": True,
            "weight_decay": optimizer.weight_decay,
            "clip_grad": optimizer.clip,
            "adam_eps": 1e-8,
            "adam_beta1": optimizer.beta1,
            "adam_beta2": optimizer.beta2,
            "torch_adam_is_fused": True,
            "learning_rate_scheduler": {
                "learning_rate": optimizer.learning_rate,
                "lr_warmup_steps": optimizer.warmup_steps,
                "lr_warmup_style": "linear",
                "lr_decay_style": "linear" if optimizer.decay == "wsd" else optimizer.decay,
                "lr_decay_starting_step": decay_start,
                "lr_decay_steps": scale.steps - decay_start,
                "min_decay_lr": optimizer.final_learning_rate,
            },
        },
    }
    path = job.work_folder / f"nanotron-{rank}.yaml"
    path.write_text(yaml.safe_dump(config))
    return path
