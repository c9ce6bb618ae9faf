"""`flake8-jax profile` and `%%jax_profile`: watch a program run, and say where its time went.

Watching must not change what is watched. JAX's caches hold functions weakly, so one kept alive
here could cure the recompile that we are looking for. Nothing is patched, no frame outlives the
callback or sample that read it, and what is kept of the program's objects is text.
"""
