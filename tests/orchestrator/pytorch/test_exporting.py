import pytest

import tilewright

torch = pytest.importorskip("torch")
pytest.importorskip("torch_mlir")
pytestmark = pytest.mark.slow


class Scaled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(8, 4).requires_grad_(False)
        self.register_buffer("offset", torch.randn(4), persistent=False)

    def forward(self, x, scale=2):
        return self.linear(x) * scale + self.offset


def check(function, model, x, *numbers):
    torch.testing.assert_close(torch.from_numpy(function(x)), model(x, *numbers))


def test_an_exported_module_builds(tmp_path):
    model, rows = Scaled(), {0: torch.export.Dim.DYNAMIC}
    campaign = tilewright.export(
        model, (torch.randn(3, 8), 5), out=tmp_path / "new", dynamic_shapes=(rows, None)
    )
    assert campaign == tmp_path / "new/scaled.toml"
    check(tilewright.load(tilewright.build(campaign)).scaled, model, torch.randn(7, 8), 5)


def test_an_edited_campaign_is_kept():
    campaign = tilewright.export(Scaled(), torch.randn(3, 8), name="net")
    campaign.write_text("# mine")
    assert tilewright.export(Scaled(), {"x": torch.randn(3, 8)}, name="net").read_text() == "# mine"


def test_a_module_that_changes_its_buffers_is_refused():
    with pytest.raises(tilewright.InputError, match=r"eval\(\) mode"):
        tilewright.export(torch.nn.BatchNorm1d(8), torch.randn(3, 8))


@pytest.mark.parametrize("named", ["net.pt2", "campaign.toml"])
def test_a_pt2_file_builds(tmp_path, named):
    model, x = Scaled(), torch.randn(3, 8)
    torch.export.save(torch.export.export(model, (x,)), tmp_path / "net.pt2")
    (tmp_path / "campaign.toml").write_text('[[kernel]]\nfile = "net.pt2"\n')
    check(tilewright.load(tilewright.build(named)).net, model, x)


def test_other_files_called_pt2_are_refused(tmp_path):
    (tmp_path / "text.pt2").write_text("hello")
    torch.save(Scaled().state_dict(), tmp_path / "state.pt2")
    for name in "text.pt2", "state.pt2":
        with pytest.raises(tilewright.InputError, match=r"torch\.export\.save"):
            tilewright.build(name)
    with pytest.raises(tilewright.InputError, match="check the path"):
        tilewright.build("absent.pt2")
