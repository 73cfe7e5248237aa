"""The peer of latency.py: LightGBM behind pandas, as a function, a script and a service.

python benchmarks/lightgbm_service.py FOLDER ROWS.csv OUT.csv
python benchmarks/lightgbm_service.py FOLDER PORT
"""

import json
import sys
from pathlib import Path

import lightgbm
import pandas as pd


def prepared(frame, dates):
    """Words become categories, which LightGBM numbers as it did in training, and a date becomes three numbers."""
    columns = {}
    for name, cells in frame.items():
        if name in dates:
            days = pd.to_datetime(cells, format="ISO8601").to_numpy().astype("datetime64[D]")
            months, days = days.astype("datetime64[M]").astype(int), days.astype(int)
            columns |= {name: days, f"{name}_month": months % 12, f"{name}_weekday": days % 7}
        else:
            columns[name] = cells
    return pd.DataFrame(columns)


class Peer:
    def __init__(self, folder):
        self.booster = lightgbm.Booster(model_file=Path(folder, "booster.txt"))
        self.dates, self.words = json.loads(Path(folder, "columns.json").read_text())

    @classmethod
    def fitted(cls, folder, frame, labels, dates):
        from driftsieve.bench.boosted import PARAMETERS, TREES

        words = [name for name, kind in frame.dtypes.items() if kind.kind == "O" and name not in dates]
        rows = lightgbm.Dataset(prepared(frame, dates).astype(dict.fromkeys(words, "category")), labels)
        lightgbm.train(PARAMETERS | {"objective": "binary"}, rows, TREES).save_model(Path(folder, "booster.txt"))
        Path(folder, "columns.json").write_text(json.dumps([dates, words]))
        return cls(folder)

    def ready(self, frame):
        frame = prepared(frame, self.dates)
        for name in self.words:
            frame[name] = pd.Categorical(frame[name])
        return frame

    def predict_proba(self, frame):
        return self.booster.predict(self.ready(frame))


def serve(peer, port):
    import uvicorn
    from fastapi import FastAPI, Request
    from fastapi.responses import JSONResponse

    app = FastAPI()

    @app.post("/predict")
    async def predict(request: Request):
        frame = pd.DataFrame((await request.json())["rows"])
        return JSONResponse({"probabilities": peer.predict_proba(frame).tolist()})

    uvicorn.run(app, host="127.0.0.1", port=port, log_level="warning", access_log=False)


if __name__ == "__main__":
    if len(sys.argv) == 3:
        serve(Peer(sys.argv[1]), int(sys.argv[2]))
    else:
        chances = Peer(sys.argv[1]).predict_proba(pd.read_csv(sys.argv[2]))
        pd.DataFrame({"prediction": chances > 0.5, "confidence": abs(chances - 0.5) + 0.5}).to_csv(sys.argv[3])
