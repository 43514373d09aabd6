"""One step of the scripted model, as each provider's server-sent events."""

import json

USAGE = {"input_tokens": 100, "output_tokens": 20}


def anthropic_events(step, number, model):
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model, "content": []}
    yield {"type": "message_start", "message": {**message, "stop_reason": None, "stop_sequence": None, "usage": USAGE}}
    if "fail" in step:
        yield {"type": "error", "error": step["fail"]}
        return
    if call := ("Bash", {"command": step["bash"]}) if "bash" in step else step.get("tool"):
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": call[0], "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}, "tool_use"
    else:
        block = {"type": "text", "text": ""}
        delta, stop = {"type": "text_delta", "text": step.get("text", "")}, "end_turn"
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    if step.get("cut"):
        return
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": stop, "stop_sequence": None}, "usage": USAGE}
    yield {"type": "message_stop"}


def codex_events(step, number, model):
    response = {"id": f"resp_{number}", "model": model}
    yield {"type": "response.created", "response": response}
    if "fail" in step:
        yield {"type": "response.failed", "response": {**response, "error": step["fail"]}}
        return
    call = step.get("tool")
    if "bash" in step:
        call = "exec", f"text(await tools.exec_command({json.dumps({'cmd': step['bash']})}));"
    if not call:
        content = [{"type": "output_text", "text": step.get("text", "")}]
        item = {"type": "message", "role": "assistant", "id": f"msg_{number}", "content": content}
    elif isinstance(call[1], str):
        item = {"type": "custom_tool_call", "call_id": f"call_{number}", "name": call[0], "input": call[1]}
    else:
        item = {"type": "function_call", "call_id": f"call_{number}", "name": call[0], "arguments": json.dumps(call[1])}
    if "namespace" in step:
        item["namespace"] = step["namespace"]
    yield {"type": "response.output_item.done", "item": item}
    if not step.get("cut"):
        yield {"type": "response.completed", "response": {**response, "usage": {**USAGE, "total_tokens": 120}}}
