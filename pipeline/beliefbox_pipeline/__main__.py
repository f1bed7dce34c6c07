from beliefbox_pipeline.cli import app

if __name__ == "__main__":
    app(prog_name="beliefbox")
