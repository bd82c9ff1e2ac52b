"""Drives headless Chromium over its debugging pipe, with real input events."""

import base64
import json
import os
import select
import subprocess
import tempfile

PATIENCE_S = 120
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "PageUp": 33, "PageDown": 34, "End": 35,
             "Home": 36, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
CTRL = 2
# Chromium's own services stay off the network as well. Its sandbox does not start as root.
FLAGS = ["--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-dev-shm-usage",
         "--no-first-run", "--disable-extensions", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND",
         "--disable-smooth-scrolling"] + (["--no-sandbox"] if os.geteuid() == 0 else [])


class Browser:
    """One tab. `faults` gathers console errors, exceptions, dialogs and requests."""

    def __init__(self, width=1400, height=900):
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", "chromium",
             *FLAGS, f"--user-data-dir={self.profile.name}"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.pending, self.serial, self.session = b"", 0, None
        self.faults, self.url, self.loaded = [], "", False
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        attached = self.call("Target.attachToTarget", targetId=target, flatten=True)
        self.session = attached["sessionId"]
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(domain + ".enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(width, height)

    def close(self):
        self.process.stdin.close()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
        self.process.stdout.close()
        self.profile.cleanup()

    def receive(self):
        while b"\0" not in self.pending:
            ready = select.select([self.process.stdout], [], [], PATIENCE_S)[0]
            more = self.process.stdout.read(1 << 20) if ready else b""
            if not more:
                raise RuntimeError("Chromium does not answer")
            self.pending += more
        text, self.pending = self.pending.split(b"\0", 1)
        message = json.loads(text)
        self.note(message.get("method"), message.get("params"))
        return message

    def note(self, event, details):
        if event == "Page.loadEventFired":
            self.loaded = True
        elif event == "Network.requestWillBeSent":
            if details["request"]["url"] not in (self.url, "data:,"):
                self.faults.append(details["request"]["url"])
        elif event in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded",
                       "Page.javascriptDialogOpening"):
            self.faults.append(json.dumps(details)[:700])

    def call(self, method, **params):
        self.serial += 1
        message = {"id": self.serial, "method": method, "params": params}
        if self.session:
            message["sessionId"] = self.session
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.serial:
            pass
        if "error" in reply:
            raise RuntimeError(f"{method}: {reply['error']}")
        return reply["result"]

    def value(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                          awaitPromise=True)
        if "exceptionDetails" in reply:
            raise RuntimeError(f"{expression}: {reply['result'].get('description')}")
        return reply["result"].get("value")

    def wait_for(self, condition):
        """Until the condition holds, and the frame that follows is drawn."""
        self.value(f"""(async () => {{
            const frame = () => new Promise(requestAnimationFrame), start = Date.now();
            do await frame(); while (!({condition}) && Date.now() - start < {PATIENCE_S * 500});
            if (!({condition})) throw new Error("this never came true");
            await frame();
        }})()""")

    def settle(self):
        self.wait_for("!data.launches.length || timeline.launch === data.launches[state.launch]")

    def open(self, path, fragment=""):
        self.url = "file://" + os.path.abspath(path)
        for url in "about:blank", f"{self.url}#{fragment}":
            self.loaded = False
            self.call("Page.navigate", url=url)
            while not self.loaded:
                self.receive()
        self.settle()

    def resize(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)

    def prefer(self, scheme):
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])

    def text(self, selector):
        return self.value(f"document.querySelector({json.dumps(selector)}).innerText")

    def mouse(self, kind, point, **details):
        self.call("Input.dispatchMouseEvent", type=kind, x=point[0], y=point[1], **details)

    def hover(self, point):
        self.mouse("mouseMoved", point)
        self.settle()

    def drag(self, start, end, clicks=1):
        self.mouse("mouseMoved", start)
        self.mouse("mousePressed", start, button="left", clickCount=clicks)
        if end != start:
            self.mouse("mouseMoved", end, button="left", buttons=1)
        self.mouse("mouseReleased", end, button="left", clickCount=clicks)
        self.settle()

    def middle_of(self, selector):
        return self.value(f"""(() => {{
            const element = document.querySelector({json.dumps(selector)});
            element.scrollIntoView({{block: "nearest"}});
            const box = element.getBoundingClientRect();
            return [box.x + box.width / 2, box.y + box.height / 2];
        }})()""")

    def click(self, target, clicks=1):
        point = self.middle_of(target) if isinstance(target, str) else target
        self.drag(point, point, clicks)

    def wheel(self, point, delta, modifiers=0):
        self.mouse("mouseWheel", point, deltaX=0, deltaY=delta, modifiers=modifiers)
        self.settle()

    def press(self, *keys):
        for key in keys:
            text = key if len(key) == 1 else "\r" if key == "Enter" else ""
            code = KEY_CODES.get(key, 0)
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=text,
                      windowsVirtualKeyCode=code)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key, windowsVirtualKeyCode=code)
            self.settle()

    def screenshot(self, path):
        with open(path, "wb") as file:
            file.write(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
