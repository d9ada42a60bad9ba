#!/usr/bin/python3
"""An alert command that sends the mail which jobs ask for: --mail-type and --mail-user, or such notes.

    alerts:
      - command: [/etc/muster/mail.py]
        events: [job.started, job.completed, job.failed, job.timeout, job.cancelled, job.requeued]
"""

import json
import os
import re
import subprocess
import sys
from email.message import EmailMessage

WISHES = {
    "job.started": {"BEGIN", "ALL"},
    "job.completed": {"END", "ALL"},
    "job.failed": {"END", "FAIL", "ALL"},
    "job.timeout": {"END", "FAIL", "TIME_LIMIT", "ALL"},
    "job.cancelled": {"END", "FAIL", "ALL"},
    "job.requeued": {"REQUEUE", "ALL"},
}


def main() -> None:
    alert = json.load(sys.stdin)
    notes = alert["notes"]
    if not WISHES.get(alert["event"], set()) & set(notes.get("mail-type", "").upper().split(",")):
        return
    # Users wrote these, and a line break would begin a header of their choosing. An address that sendmail
    # refuses would be tried again, while everyone else's mail waits.
    wanted = re.match(r"\w[\w.+-]*(@\w[\w.-]*)?", notes.get("mail-user", ""), re.ASCII)
    message = EmailMessage()
    message["To"] = wanted[0] if wanted else alert["user"]
    message["Subject"] = " ".join(alert["text"].split())[:200]
    message.set_content(alert["text"])
    status = subprocess.run(["sendmail", "-t", "-oi"], input=message.as_bytes(), check=False).returncode
    sys.exit(0 if status in (os.EX_DATAERR, os.EX_NOUSER, os.EX_NOHOST) else status)


if __name__ == "__main__":
    main()
