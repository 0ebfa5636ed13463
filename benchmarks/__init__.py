import os

USERS_ENVIRONMENT = dict(os.environ)

# As the command line does. JAX and NumPy read these as they are imported.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", str(os.cpu_count()))
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
