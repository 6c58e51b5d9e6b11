/**
 * Reads the code from descriptor 3, runs it as `__main__`, and writes one JSON report back there. So nothing that the
 * code prints can pass for its result.
 */
export const RUNNER = String.raw`
def main():
    import sys
    here = sys.path.pop(0)  # The workspace may have a json.py of its own.
    import json, linecache, os, traceback, types
    sys.path.insert(0, here)
    getattr(sys, "set_int_max_str_digits", int)(0)
    os.set_inheritable(3, False)
    with open(3, "rb", closefd=False) as channel:
        code = channel.read().decode()
    linecache.cache["<code>"] = (len(code), None, code.splitlines(True), "<code>")
    runner, own_pid = sys.modules["__main__"], os.getpid()
    module = sys.modules["__main__"] = types.ModuleType("__main__")

    def exact(digits):
        if abs(int(digits)) >= 2**53:
            raise ValueError("a JSON number would round it")

    def as_json(value):
        try:
            text = json.dumps(value, allow_nan=False)
            json.loads(text, parse_int=exact)
            return text
        except (TypeError, ValueError, RecursionError):
            return json.dumps(str(value))

    value, failure = "null", {"error": None}
    try:
        try:
            exec(compile(code, "<code>", "exec"), module.__dict__)
        except SystemExit as stop:
            if stop.code not in (None, 0):
                raise
        value = as_json(module.__dict__.get("result"))
    except BaseException as error:
        frames = error.__traceback__.tb_next
        failure = {
            "error": f"{type(error).__name__}: {error}"[:2000].rstrip(": "),
            "traceback": "".join(traceback.format_exception(type(error), error, frames))[-8000:],
        }
    if os.getpid() == own_pid:
        with open(3, "w") as channel:
            channel.write(json.dumps(failure) + "\n" + value)

main()
`;
