FROM python:3.14-slim AS build
COPY . /source
RUN python -m venv /opt/streamsel && /opt/streamsel/bin/pip install --no-cache-dir /source

FROM python:3.14-slim
COPY --from=build /opt/streamsel /opt/streamsel
RUN useradd --create-home --uid 10001 streamsel
USER 10001
WORKDIR /home/streamsel
ENV PATH=/opt/streamsel/bin:$PATH NUMBA_CACHE_DIR=/home/streamsel/.cache/numba

# Write the demo's file, and select from it so that the image holds compiled kernels.
RUN python - <<'END'
import numpy as np
from streamsel.cli.planted import plant

X, names, labels, _ = plant(0)
header = [f"@relation 'faults: -C {len(labels.names)}'"]
header += [f"@attribute {name} {{0,1}}" for name in labels.names]
header += [f"@attribute {name} numeric" for name in names]
np.savetxt("demo.arff.gz", np.hstack([labels.values, X]), "%.4g", ",", header="\n".join([*header, "@data"]), comments="")
END
RUN streamsel select demo.arff.gz

ENTRYPOINT ["streamsel"]
CMD ["--help"]
