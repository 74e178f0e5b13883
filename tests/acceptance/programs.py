"""Other people's command-line programs, which scripts/setup puts in .venv/bin."""

import os
import shutil
import subprocess

from servers import ENV, ROOT


def program(name):
    path = shutil.which(name, path=os.pathsep.join([str(ROOT / ".venv" / "bin"), ENV["PATH"]]))
    assert path, f"{name} is not installed: run scripts/setup"
    return path


def run(name, *args, env=None, **options):
    options = {"capture_output": True, "text": True, "timeout": 300} | options
    return subprocess.run([program(name), *map(str, args)], env=ENV | (env or {}), check=False, **options)


def output_of(name, *args, **options):
    result = run(name, *args, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def make_certificate(folder, names):
    """A self-signed one, as the keys of a Secret."""
    key, certificate = folder / "tls.key", folder / "tls.crt"
    subject = ["-subj", "/CN=tamp", "-addext", "subjectAltName=" + ",".join(f"DNS:{name}" for name in names)]
    kind = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-days", 2]
    output_of("openssl", "req", "-x509", *kind, *subject, "-keyout", key, "-out", certificate)
    return {"tls.key": key.read_text(), "tls.crt": certificate.read_text(), "ca.crt": certificate.read_text()}
