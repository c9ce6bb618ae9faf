"""Its presence makes pytest put this folder on the path, for the tests in subfolders too."""
