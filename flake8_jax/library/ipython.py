"""IPython's magics."""

from flake8_jax.library.names import words

# What a command such as `!pip install jax==0.4.30` installs is assigned to this name.
INSTALLED = "__installed__"
INSTALL = r"\b(?:pip3?|conda|mamba|uv)[ \t]+(?:-\S+[ \t]+)*(?:install|add)\b"
TIMING_MAGICS = words("time timeit")
# The magics that run their statement or their body as Python, and a pattern for their options.
RUNNING_MAGICS = {
    "time": r"--no-raise-error",
    "timeit": r"-[tcqo]*[nrpv]\s*\S+|-[tcqo]+",
    "capture": r"\S+",
    "prun": r"-[rq]*[DlsT]\s*\S+|-[rq]+",
    "debug": r"(?:-b|--breakpoint)\s*\S+",
    "jax_profile": r"\S+",
    # From line_profiler and memory_profiler.
    "lprun": r"-[fmDTu]\s*\S+|-[rsz]+",
    "mprun": r"-[fT]\s*\S+|-[rc]+",
    "memit": r"-[rti]\s*\S+|-[coq]+",
}
# In a cell of one line these run without their `%`: IPython's own, and well-known extensions'.
AUTOMAGICS = words("""
    aimport alias alias_magic autoawait autocall automagic autoreload autosave bookmark cat cd clear
    code_wrap colors conda config connect_info cp debug dhist dirs doctest_mode ed edit env gui hist
    history killbgscripts ldir less lf lk ll load load_ext loadpy logoff logon logstart logstate
    logstop lprun ls lsmagic lx macro magic mamba man matplotlib memit micromamba mkdir more mprun
    mv notebook page pastebin pdb pdef pdoc pfile pinfo pinfo2 pip popd pprint precision prun
    psearch psource pushd pwd pycat pylab qtconsole quickref recall rehashx reload_ext rep rerun
    reset reset_selective rm rmdir run save sc set_env store subshell sx system tb tensorboard time
    timeit unalias unload_ext uv watermark who who_ls whos xdel xmode
""")
