"""Tags text through TF Serving's REST port, using Python alone. A start for a program of your own.

python export/call_rest.py localhost:8501 tagger TEXT [TEXT ...]
"""

import contextlib
import http.client
import json
import sys

TIMEOUT = 90  # Above the server's own, so that its message arrives.


def main(server: str, model_name: str, *texts: str) -> None:
    if not texts:  # The server refuses empty `instances`.
        return
    # A domain's name may stand for `serving_default`.
    body = json.dumps({"signature_name": "serving_default", "instances": texts})
    try:
        with contextlib.closing(http.client.HTTPConnection(server, timeout=TIMEOUT)) as connection:
            connection.request("POST", f"/v1/models/{model_name}:predict", body)
            response = connection.getresponse()
            answer = json.load(response)
    except (OSError, http.client.HTTPException) as error:
        sys.exit(f"No answer from {server}: {error}")
    except ValueError:  # Such as a proxy's own page.
        sys.exit(f"{server} answered {response.status} {response.reason}, and not in JSON.")
    if "error" in answer:
        is_late = response.status == http.HTTPStatus.GATEWAY_TIMEOUT
        sys.exit(answer["error"] + is_late * " Send less, or raise --rest_api_timeout_in_ms.")

    for row, (text, outputs) in enumerate(zip(texts, answer["predictions"], strict=True)):
        for task in sorted(key.removesuffix("_count") for key in outputs if key.endswith("_count")):
            for i in range(outputs[f"{task}_count"]):  # What follows is padding.
                found = text[outputs[f"{task}_start"][i] : outputs[f"{task}_end"][i]]
                label, score = outputs[f"{task}_label"][i], outputs[f"{task}_score"][i]
                print(row, task, found, label, f"{score:.3f}", sep="\t")


if __name__ == "__main__":
    main(*sys.argv[1:])
