import pytest
import torch
import transformers

from fineweb_lab.cli import compose
from fineweb_lab.tokens.tokenizer import load_tokenizer
from fineweb_lab.training import loss
from fineweb_lab.training.export import export_model
from fineweb_lab.training.model import Llama
from fineweb_lab.training.scale import Shape
from tests.support import prose


@pytest.mark.parametrize("kv_heads", [4, 2])
def test_logits_loss_and_gradients_equal_those_of_the_export(
    store, tmp_path, kv_heads, monkeypatch
):
    monkeypatch.setitem(loss.CHUNK_LOGITS, "cpu", 1)
    model, tokenizer = (
        Llama(Shape(2, 32, 4, kv_heads, 48, 512, 0.2)),
        load_tokenizer(store, cut_to=512),
    )
    model.initialise(0)
    export_model(model, tokenizer, 100, tmp_path / "model")
    theirs = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "model")
    their_tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "model")
    assert their_tokenizer(prose(0), verbose=False).input_ids == tokenizer.encode(prose(0))
    assert their_tokenizer.eos_token_id == theirs.config.eos_token_id == 511

    ids = torch.tensor(tokenizer.encode(prose(0))[:300]).view(3, 100)
    output, our_loss = theirs(ids, labels=ids), model(ids)
    torch.testing.assert_close(
        model.hidden(ids) @ model.embedding.weight.T, output.logits, atol=1e-4, rtol=0
    )
    torch.testing.assert_close(our_loss, output.loss)
    (3 * our_loss).backward()
    (3 * output.loss).backward()
    torch.testing.assert_close(model.embedding.weight.grad, theirs.lm_head.weight.grad)
    torch.testing.assert_close(
        model.blocks[0].up.weight.grad, theirs.model.layers[0].mlp.up_proj.weight.grad
    )


@pytest.mark.parametrize("form", [loss.fusable, loss.in_place])
@pytest.mark.parametrize("size", [0.1, 1, 30])
def test_each_form_of_the_loss_equals_torchs_for_small_and_huge_logits(form, size):
    torch.manual_seed(0)
    inputs = [(size * torch.randn(9, 8)).requires_grad_(), torch.randn(50, 8, requires_grad=True)]
    labels = torch.randint(50, (9,))
    ours = loss.ChunkedCrossEntropy.apply(*inputs, labels, form)
    theirs = torch.nn.functional.cross_entropy(inputs[0] @ inputs[1].T, labels)
    torch.testing.assert_close(ours, theirs)
    gradients = (torch.autograd.grad(value, inputs) for value in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", ["demo", "cpu", "150m", "400m", "fineweb"])
def test_the_count_of_parameters_is_the_models(name):
    shape = compose(f"scale={name}").scale.model
    with torch.device("meta"):
        assert sum(weight.numel() for weight in Llama(shape).parameters()) == shape.parameters
