from tfmtmd.training.prepare.builders import BuiltCorpus


def test_only_lines_with_a_whole_scored_sentence_go(import_tool, tmp_path, monkeypatch, capsys):
    tool = import_tool("hold_out")
    monkeypatch.setattr(tool, "SHORTEST", 6)
    built = BuiltCorpus("sample/ner_news", None, str(tmp_path))
    train, dev, test = (built.read(split)[0].text for split in ("train", "dev", "test"))
    lines = [train, " ".join(dev), "", f"Before. {test} After.", test[:-3]]
    (tmp_path / "raw.txt").write_bytes("\n".join(lines).encode())
    flags = [f"--corpus={tmp_path}/raw.txt", "--tfds=sample/ner_news", f"--data_dir={tmp_path}"]
    capsys.readouterr()
    assert tool.main(flags) == 0
    printed = capsys.readouterr()
    assert printed.out.splitlines() == [train, "", test[:-3]]
    assert "2 of 5 lines are left out" in printed.err
