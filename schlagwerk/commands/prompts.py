import click


@click.command()
def prompts() -> None:
    """Put the language model's prompts into the home folder to be edited, and check them."""
    from indexing.llm.prompts import read_prompts
    from schlagwerk.settings import load_settings
    from schlagwerk.terminal.progress import say

    folder = load_settings().prompts
    texts = read_prompts(folder)
    folder.mkdir(parents=True, exist_ok=True)
    present = {path.name.lower() for path in folder.iterdir()}
    for name, text in texts:
        if f"{name}.txt" not in present:
            (folder / f"{name}.txt").write_text(f"{text}\n", "utf-8")
    say(f"The prompts in {folder} are valid. Delete one to go back to the built-in text.")
