"""Print the folder that, on PYTHONPATH, makes `import metric_learn` give similearn's."""

from ._alias import FOLDER

if __name__ == "__main__":
    print(FOLDER)
