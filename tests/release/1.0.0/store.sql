BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE capacities (
	agent TEXT NOT NULL, 
	data TEXT NOT NULL, 
	PRIMARY KEY (agent)
);
INSERT INTO "capacities" VALUES('scripted','{"agent":"scripted","rests":{},"reading":null,"refusals":0,"last_refusal":null}');
CREATE TABLE events (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project TEXT NOT NULL, 
	"key" TEXT, 
	kind TEXT NOT NULL, 
	at TEXT NOT NULL, 
	message TEXT NOT NULL, 
	data TEXT NOT NULL, 
	FOREIGN KEY(project) REFERENCES projects (name)
);
INSERT INTO "events" VALUES(1,'app','build','queued','2026-12-26T10:51:25.608479+00:00','queued: build','{}');
INSERT INTO "events" VALUES(2,'app',NULL,'granted','2026-12-26T10:51:25.684706+00:00','allowed: the task of a manifest','{}');
INSERT INTO "events" VALUES(3,'app',NULL,'WAVE_STARTED','2026-12-26T10:51:25.903302+00:00','','{"wave_index": 0, "task_count": 1, "wave_tasks": ["build"]}');
INSERT INTO "events" VALUES(4,'app','build','TASK_STARTED','2026-12-26T10:51:25.903302+00:00','','{"wave_index": 0, "task_id": "build", "agent_slot": "shell"}');
INSERT INTO "events" VALUES(5,'app','build','dispatched','2026-12-26T10:51:25.903302+00:00','dispatched from implementation','{}');
INSERT INTO "events" VALUES(6,'app','build','started','2026-12-26T10:51:26.081488+00:00','implementation','{}');
INSERT INTO "events" VALUES(7,'app','build','implemented','2026-12-26T10:51:27.544173+00:00','implemented','{"stage": "implementation", "seconds": 1.414, "passed": true}');
INSERT INTO "events" VALUES(8,'app','build','TASK_PROGRESS','2026-12-26T10:51:27.544173+00:00','','{"wave_index": 0, "task_id": "build", "progress_pct": 60}');
INSERT INTO "events" VALUES(9,'app','build','started','2026-12-26T10:51:27.732267+00:00','verification','{}');
INSERT INTO "events" VALUES(10,'app','build','gate_passed','2026-12-26T10:51:28.577112+00:00','passed the gate','{"stage": "verification", "seconds": 0.811, "passed": true}');
INSERT INTO "events" VALUES(11,'app','build','TASK_PROGRESS','2026-12-26T10:51:28.577112+00:00','','{"wave_index": 0, "task_id": "build", "progress_pct": 90}');
INSERT INTO "events" VALUES(12,'app','build','started','2026-12-26T10:51:28.765514+00:00','pull_request','{}');
INSERT INTO "events" VALUES(13,'app','build','completed','2026-12-26T10:51:29.325690+00:00','delivered to subsched/integration','{"stage": "pull_request", "seconds": 0.499, "passed": true}');
INSERT INTO "events" VALUES(14,'app','build','TASK_PROGRESS','2026-12-26T10:51:29.325690+00:00','','{"wave_index": 0, "task_id": "build", "progress_pct": 100}');
INSERT INTO "events" VALUES(15,'app','build','TASK_COMPLETED','2026-12-26T10:51:29.563788+00:00','','{"wave_index": 0, "task_id": "build", "status": "success", "duration_ms": 3422}');
INSERT INTO "events" VALUES(16,'app',NULL,'WAVE_COMPLETED','2026-12-26T10:51:29.563788+00:00','','{"wave_index": 0, "status": "complete", "failed_task_ids": [], "duration_ms": 3660}');
INSERT INTO "events" VALUES(17,'app',NULL,'EXECUTION_DONE','2026-12-26T10:51:29.563788+00:00','','{"total_duration_ms": 3660, "wave_count": 1, "failed_tasks": []}');
INSERT INTO "events" VALUES(18,'app',NULL,'granted','2026-12-26T10:51:30.283631+00:00','allowed: issues labelled ai-ready','{}');
INSERT INTO "events" VALUES(19,'app','1','queued','2026-12-26T10:51:32.597842+00:00','queued: Merged','{}');
INSERT INTO "events" VALUES(20,'app','2','queued','2026-12-26T10:51:32.597842+00:00','queued: Open','{}');
INSERT INTO "events" VALUES(21,'app','3','queued','2026-12-26T10:51:32.597842+00:00','queued: Asks','{}');
INSERT INTO "events" VALUES(22,'app','4','queued','2026-12-26T10:51:32.597842+00:00','queued: Waits','{}');
INSERT INTO "events" VALUES(23,'app','5','queued','2026-12-26T10:51:32.597842+00:00','queued: Café 🙂','{}');
INSERT INTO "events" VALUES(24,'app','5','cancelled','2026-12-26T10:51:32.974076+00:00','cancelled by the operator; the work is kept','{"hold": "cancelled"}');
INSERT INTO "events" VALUES(25,'app',NULL,'WAVE_STARTED','2026-12-26T10:51:33.332091+00:00','','{"wave_index": 0, "task_count": 4, "wave_tasks": ["1", "2", "3", "5"]}');
INSERT INTO "events" VALUES(26,'app','2','TASK_STARTED','2026-12-26T10:51:33.332091+00:00','','{"wave_index": 0, "task_id": "2", "agent_slot": "scripted"}');
INSERT INTO "events" VALUES(27,'app','2','dispatched','2026-12-26T10:51:33.332091+00:00','dispatched from implementation','{}');
INSERT INTO "events" VALUES(28,'app','2','started','2026-12-26T10:51:36.335968+00:00','implementation with scripted','{}');
INSERT INTO "events" VALUES(29,'app','2','agent_call','2026-12-26T10:51:37.815630+00:00','scripted: pass','{"agent": "scripted", "outcome": "pass", "tokens": null, "seconds": 0.1, "slot": null}');
INSERT INTO "events" VALUES(30,'app','2','implemented','2026-12-26T10:51:38.852505+00:00','implemented','{"stage": "implementation", "seconds": 2.452, "passed": true}');
INSERT INTO "events" VALUES(31,'app','2','TASK_PROGRESS','2026-12-26T10:51:38.852505+00:00','','{"wave_index": 0, "task_id": "2", "progress_pct": 60}');
INSERT INTO "events" VALUES(32,'app','2','started','2026-12-26T10:51:39.072233+00:00','verification','{}');
INSERT INTO "events" VALUES(33,'app','2','gate_passed','2026-12-26T10:51:40.399172+00:00','passed the gate','{"stage": "verification", "seconds": 1.291, "passed": true}');
INSERT INTO "events" VALUES(34,'app','2','TASK_PROGRESS','2026-12-26T10:51:40.399172+00:00','','{"wave_index": 0, "task_id": "2", "progress_pct": 90}');
INSERT INTO "events" VALUES(35,'app','2','started','2026-12-26T10:51:40.588597+00:00','pull_request','{}');
INSERT INTO "events" VALUES(36,'app','2','pr_opened','2026-12-26T10:51:43.196438+00:00','pull request open: @GITHUB@/acme/app/pull/6','{"stage": "pull_request", "seconds": 2.56, "passed": true, "pr": 6}');
INSERT INTO "events" VALUES(37,'app','2','TASK_PROGRESS','2026-12-26T10:51:43.196438+00:00','','{"wave_index": 0, "task_id": "2", "progress_pct": 100}');
INSERT INTO "events" VALUES(38,'app','2','TASK_COMPLETED','2026-12-26T10:51:43.443848+00:00','','{"wave_index": 0, "task_id": "2", "status": "success", "duration_ms": 9864}');
INSERT INTO "events" VALUES(39,'app','1','TASK_STARTED','2026-12-26T10:51:43.481455+00:00','','{"wave_index": 0, "task_id": "1", "agent_slot": "scripted"}');
INSERT INTO "events" VALUES(40,'app','1','dispatched','2026-12-26T10:51:43.481455+00:00','dispatched from implementation','{}');
INSERT INTO "events" VALUES(41,'app','1','started','2026-12-26T10:51:45.977518+00:00','implementation with scripted','{}');
INSERT INTO "events" VALUES(42,'app','1','agent_call','2026-12-26T10:51:47.065633+00:00','scripted: pass','{"agent": "scripted", "outcome": "pass", "tokens": null, "seconds": 0.1, "slot": null}');
INSERT INTO "events" VALUES(43,'app','1','implemented','2026-12-26T10:51:48.052083+00:00','implemented','{"stage": "implementation", "seconds": 2.015, "passed": true}');
INSERT INTO "events" VALUES(44,'app','1','TASK_PROGRESS','2026-12-26T10:51:48.052083+00:00','','{"wave_index": 0, "task_id": "1", "progress_pct": 60}');
INSERT INTO "events" VALUES(45,'app','1','started','2026-12-26T10:51:48.323633+00:00','verification','{}');
INSERT INTO "events" VALUES(46,'app','1','gate_passed','2026-12-26T10:51:49.608520+00:00','passed the gate','{"stage": "verification", "seconds": 1.251, "passed": true}');
INSERT INTO "events" VALUES(47,'app','1','TASK_PROGRESS','2026-12-26T10:51:49.608520+00:00','','{"wave_index": 0, "task_id": "1", "progress_pct": 90}');
INSERT INTO "events" VALUES(48,'app','1','started','2026-12-26T10:51:49.816307+00:00','pull_request','{}');
INSERT INTO "events" VALUES(49,'app','1','pr_opened','2026-12-26T10:51:52.820658+00:00','pull request open: @GITHUB@/acme/app/pull/7','{"stage": "pull_request", "seconds": 2.97, "passed": true, "pr": 7}');
INSERT INTO "events" VALUES(50,'app','1','TASK_PROGRESS','2026-12-26T10:51:52.820658+00:00','','{"wave_index": 0, "task_id": "1", "progress_pct": 100}');
INSERT INTO "events" VALUES(51,'app','1','TASK_COMPLETED','2026-12-26T10:51:53.042972+00:00','','{"wave_index": 0, "task_id": "1", "status": "success", "duration_ms": 9339}');
INSERT INTO "events" VALUES(52,'app','3','TASK_STARTED','2026-12-26T10:51:53.152952+00:00','','{"wave_index": 0, "task_id": "3", "agent_slot": "scripted"}');
INSERT INTO "events" VALUES(53,'app','3','dispatched','2026-12-26T10:51:53.152952+00:00','dispatched from implementation','{}');
INSERT INTO "events" VALUES(54,'app','3','started','2026-12-26T10:51:55.881919+00:00','implementation with scripted','{}');
INSERT INTO "events" VALUES(55,'app','3','agent_call','2026-12-26T10:51:57.209674+00:00','scripted: needs_human','{"agent": "scripted", "outcome": "needs_human", "tokens": null, "seconds": 0.1, "slot": null}');
INSERT INTO "events" VALUES(56,'app','3','needs_human','2026-12-26T10:51:58.218140+00:00','needs a human: scripted asks: Which colour?','{"stage": "implementation", "seconds": 2.284, "passed": false, "hold": "agent_asked"}');
INSERT INTO "events" VALUES(57,'app','3','TASK_COMPLETED','2026-12-26T10:51:58.473894+00:00','','{"wave_index": 0, "task_id": "3", "status": "failed", "duration_ms": 5321}');
INSERT INTO "events" VALUES(58,'app',NULL,'WAVE_COMPLETED','2026-12-26T10:51:58.473894+00:00','','{"wave_index": 0, "status": "partial_failure", "failed_task_ids": ["3"], "duration_ms": 25142}');
INSERT INTO "events" VALUES(59,'app',NULL,'EXECUTION_DONE','2026-12-26T10:51:58.473894+00:00','','{"total_duration_ms": 25142, "wave_count": 1, "failed_tasks": ["3"]}');
INSERT INTO "events" VALUES(60,'app','1','completed','2026-12-26T10:52:01.787823+00:00','merged: @GITHUB@/acme/app/pull/7','{"pr": 7}');
INSERT INTO "events" VALUES(61,'app',NULL,'paused','2026-12-26T10:52:06.127582+00:00','paused; running work goes on','{}');
CREATE TABLE grants (
	id TEXT NOT NULL, 
	project TEXT NOT NULL, 
	data TEXT NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(project) REFERENCES projects (name)
);
INSERT INTO "grants" VALUES('standing-app','app','{"id":"standing-app","project":"app","holder":"allow","consents":{"native":true,"billing_verified":true},"selection":null,"expires_at":null,"poll_seconds":30,"started":{"3":"2026-12-26T10:51:53.152952Z","1":"2026-12-26T10:51:43.481455Z","2":"2026-12-26T10:51:33.332091Z"}}');
CREATE TABLE memos (
	name TEXT NOT NULL, 
	data TEXT NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE projects (
	name TEXT NOT NULL, 
	root TEXT NOT NULL, 
	data TEXT NOT NULL, 
	PRIMARY KEY (name), 
	UNIQUE (root)
);
INSERT INTO "projects" VALUES('app','@FOLDER@/app','{"name":"app","root":"@FOLDER@/app","git_dir":"@FOLDER@/app/.git","settings_path":null,"repo":null,"issues_from":"acme/app","issues_api":"@GITHUB@","home_id":"63175ee494f34aba8f150d6ca7d10c22","identity":{"name":"Subsched maintainers","email":"maintainers@users.noreply.subsched.example"},"paused":{"reason":"the project is paused","output":"","mender":null},"streak":{"symptom":"","keys":[]},"served_at":"2026-12-26T10:51:53.152952Z","demand":{"until":"2026-12-26T10:52:38.334590Z","agents":[],"busy":false},"execution":{"started_at":"2026-12-26T10:51:33.332091Z","done":true,"tasks":[],"waves":{},"seen_waves":[0]},"stragglers":[],"closed_refs":{},"reported_until":null,"downtimes":{}}');
CREATE TABLE tasks (
	project TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	claimed BOOLEAN NOT NULL, 
	data TEXT NOT NULL, 
	PRIMARY KEY (project, "key"), 
	FOREIGN KEY(project) REFERENCES projects (name)
);
INSERT INTO "tasks" VALUES('app','build',20,0,'{"project":"app","key":"build","spec":{"source":"manifest","title":"build","body":"","url":null,"labels":[],"closed":null,"command":"touch built","priority":0,"depends_on":[],"closed_blockers":{},"blocks":[],"conditions":{},"cycle_order":[],"reads":{},"writes":{"built":0.85},"in_base":[],"estimate_ms":null,"position":0,"origin":null,"policy":{"optional":false,"fallback":null,"max_retries":null,"timeout_ms":null,"competitive":false,"slots":null,"strategy":null}},"version":20,"stage":null,"hold":null,"claim":null,"dispatches":1,"counters":{"agent_failures":{},"verification_failures":0,"empty_results":0,"interruptions":0,"retries":0,"regates":0,"plan_rejections":0,"review_cycles":0,"ci_repairs":0,"comment_rounds":0,"delays":0,"idle_switches":0,"runtime_seconds":2.7238779529998283},"commits":{"seed":"1f30fbbcc48ba8cd76152966147c90c24cd5509c","head":"bd8d98398fc245e3e28835e89eaadb00342c0928","base":"1f30fbbcc48ba8cd76152966147c90c24cd5509c","verified":"bd8d98398fc245e3e28835e89eaadb00342c0928","pushed":null,"theirs":null,"patch":"95223d9412dccacebc0793e5bc145aeabf180fed71ff8a0aece76b26454c342f","reviewed":null,"waived":null,"conflicted":[],"squash":false},"agent":null,"feedback":"","notes":[],"summary":"","last_summary":"","brief":null,"approved_text":null,"plan":"","planned_files":[],"review":null,"contest":null,"pr":null,"stack":{},"followup":{"heard":[],"owes_reply":false,"rediscovered":false,"merged_aside":false,"pushed_at":null,"ci":null,"repaired":[],"unmergeable":null,"comment_id":null,"comment_digest":null},"changed":["built"],"added":{},"requested":false,"wave":0,"started_at":"2026-12-26T10:51:25.903302Z","finished_at":"2026-12-26T10:51:29.325690Z","worked_ms":2724,"retries":0,"setback":null}');
INSERT INTO "tasks" VALUES('app','1',21,0,'{"project":"app","key":"1","spec":{"source":"issue","title":"Merged","body":"","url":"@GITHUB@/acme/app/issues/1","labels":["ai-ready"],"closed":null,"command":null,"priority":0,"depends_on":[],"closed_blockers":{},"blocks":[],"conditions":{},"cycle_order":[],"reads":{},"writes":{},"in_base":[],"estimate_ms":null,"position":0,"origin":null,"policy":{"optional":false,"fallback":null,"max_retries":null,"timeout_ms":null,"competitive":false,"slots":null,"strategy":null}},"version":21,"stage":null,"hold":null,"claim":null,"dispatches":1,"counters":{"agent_failures":{},"verification_failures":0,"empty_results":0,"interruptions":0,"retries":0,"regates":0,"plan_rejections":0,"review_cycles":0,"ci_repairs":0,"comment_rounds":0,"delays":0,"idle_switches":0,"runtime_seconds":6.2359326030000375},"commits":{"seed":"1f30fbbcc48ba8cd76152966147c90c24cd5509c","head":"df841b27538364958159ec3b9103526bc1022ff0","base":"1f30fbbcc48ba8cd76152966147c90c24cd5509c","verified":"df841b27538364958159ec3b9103526bc1022ff0","pushed":"df841b27538364958159ec3b9103526bc1022ff0","theirs":null,"patch":"e6694063506d1d39585b25872b88128ff5bb391f99efaeb1c439e54b7cc30cb5","reviewed":null,"waived":null,"conflicted":[],"squash":false},"agent":"scripted","feedback":"","notes":[],"summary":"","last_summary":"","brief":{"title":"Merged","body":"","comments":[]},"approved_text":null,"plan":"","planned_files":[],"review":null,"contest":null,"pr":{"number":7,"url":"@GITHUB@/acme/app/pull/7","state":"merged","head":"df841b27538364958159ec3b9103526bc1022ff0","base":"main","mergeable":null},"stack":{},"followup":{"heard":[],"owes_reply":false,"rediscovered":false,"merged_aside":false,"pushed_at":"2026-12-26T10:51:52.786093Z","ci":null,"repaired":[],"unmergeable":null,"comment_id":7000001,"comment_digest":"080d19f825984af7"},"changed":["file-1.txt"],"added":{},"requested":false,"wave":0,"started_at":"2026-12-26T10:51:43.481455Z","finished_at":"2026-12-26T10:51:52.820658Z","worked_ms":6236,"retries":0,"setback":null}');
INSERT INTO "tasks" VALUES('app','2',20,0,'{"project":"app","key":"2","spec":{"source":"issue","title":"Open","body":"","url":"@GITHUB@/acme/app/issues/2","labels":["ai-ready"],"closed":null,"command":null,"priority":0,"depends_on":[],"closed_blockers":{},"blocks":[],"conditions":{},"cycle_order":[],"reads":{},"writes":{},"in_base":[],"estimate_ms":null,"position":0,"origin":null,"policy":{"optional":false,"fallback":null,"max_retries":null,"timeout_ms":null,"competitive":false,"slots":null,"strategy":null}},"version":20,"stage":"merge","hold":null,"claim":null,"dispatches":1,"counters":{"agent_failures":{},"verification_failures":0,"empty_results":0,"interruptions":0,"retries":0,"regates":0,"plan_rejections":0,"review_cycles":0,"ci_repairs":0,"comment_rounds":0,"delays":0,"idle_switches":0,"runtime_seconds":6.303106108000065},"commits":{"seed":"1f30fbbcc48ba8cd76152966147c90c24cd5509c","head":"6e03f029d2ed9026c2ad5ae6929edead995d206d","base":"1f30fbbcc48ba8cd76152966147c90c24cd5509c","verified":"6e03f029d2ed9026c2ad5ae6929edead995d206d","pushed":"6e03f029d2ed9026c2ad5ae6929edead995d206d","theirs":null,"patch":"c2d2163d592ba7494de9e277e3fb4331522608ff60609f143fb4cc3cc7e35ecd","reviewed":null,"waived":null,"conflicted":[],"squash":false},"agent":"scripted","feedback":"","notes":[],"summary":"","last_summary":"","brief":{"title":"Open","body":"","comments":[]},"approved_text":null,"plan":"","planned_files":[],"review":null,"contest":null,"pr":{"number":6,"url":"@GITHUB@/acme/app/pull/6","state":"open","head":"6e03f029d2ed9026c2ad5ae6929edead995d206d","base":"main","mergeable":true},"stack":{},"followup":{"heard":[],"owes_reply":false,"rediscovered":false,"merged_aside":false,"pushed_at":"2026-12-26T10:51:43.148036Z","ci":null,"repaired":[],"unmergeable":null,"comment_id":7000002,"comment_digest":"9f7009b1ec988af6"},"changed":["file-2.txt"],"added":{},"requested":false,"wave":0,"started_at":"2026-12-26T10:51:33.332091Z","finished_at":"2026-12-26T10:51:43.196438Z","worked_ms":6303,"retries":0,"setback":null}');
INSERT INTO "tasks" VALUES('app','3',11,0,'{"project":"app","key":"3","spec":{"source":"issue","title":"Asks","body":"","url":"@GITHUB@/acme/app/issues/3","labels":["ai-ready"],"closed":null,"command":null,"priority":0,"depends_on":[],"closed_blockers":{},"blocks":[],"conditions":{},"cycle_order":[],"reads":{},"writes":{},"in_base":[],"estimate_ms":null,"position":0,"origin":null,"policy":{"optional":false,"fallback":null,"max_retries":null,"timeout_ms":null,"competitive":false,"slots":null,"strategy":null}},"version":11,"stage":"implementation","hold":{"code":"agent_asked","reason":"scripted asks: Which colour?","until":null,"since":"2026-12-26T10:51:58.218140Z"},"claim":null,"dispatches":1,"counters":{"agent_failures":{},"verification_failures":0,"empty_results":0,"interruptions":0,"retries":0,"regates":0,"plan_rejections":0,"review_cycles":0,"ci_repairs":0,"comment_rounds":0,"delays":0,"idle_switches":0,"runtime_seconds":2.2841499320002185},"commits":{"seed":"1f30fbbcc48ba8cd76152966147c90c24cd5509c","head":null,"base":"1f30fbbcc48ba8cd76152966147c90c24cd5509c","verified":null,"pushed":null,"theirs":null,"patch":null,"reviewed":null,"waived":null,"conflicted":[],"squash":false},"agent":"scripted","feedback":"","notes":[],"summary":"","last_summary":"","brief":{"title":"Asks","body":"","comments":[]},"approved_text":null,"plan":"","planned_files":[],"review":null,"contest":null,"pr":null,"stack":{},"followup":{"heard":[],"owes_reply":false,"rediscovered":false,"merged_aside":false,"pushed_at":null,"ci":null,"repaired":[],"unmergeable":null,"comment_id":7000003,"comment_digest":"3836d32d186f2a86"},"changed":[],"added":{},"requested":false,"wave":0,"started_at":"2026-12-26T10:51:53.152952Z","finished_at":null,"worked_ms":2284,"retries":0,"setback":null}');
INSERT INTO "tasks" VALUES('app','4',1,0,'{"project":"app","key":"4","spec":{"source":"issue","title":"Waits","body":"Blocked by #2","url":"@GITHUB@/acme/app/issues/4","labels":["ai-ready"],"closed":null,"command":null,"priority":0,"depends_on":["2"],"closed_blockers":{},"blocks":[],"conditions":{},"cycle_order":[],"reads":{},"writes":{},"in_base":[],"estimate_ms":null,"position":0,"origin":null,"policy":{"optional":false,"fallback":null,"max_retries":null,"timeout_ms":null,"competitive":false,"slots":null,"strategy":null}},"version":1,"stage":"implementation","hold":null,"claim":null,"dispatches":0,"counters":{"agent_failures":{},"verification_failures":0,"empty_results":0,"interruptions":0,"retries":0,"regates":0,"plan_rejections":0,"review_cycles":0,"ci_repairs":0,"comment_rounds":0,"delays":0,"idle_switches":0,"runtime_seconds":0.0},"commits":{"seed":null,"head":null,"base":null,"verified":null,"pushed":null,"theirs":null,"patch":null,"reviewed":null,"waived":null,"conflicted":[],"squash":false},"agent":null,"feedback":"","notes":[],"summary":"","last_summary":"","brief":null,"approved_text":null,"plan":"","planned_files":[],"review":null,"contest":null,"pr":null,"stack":{},"followup":{"heard":[],"owes_reply":false,"rediscovered":false,"merged_aside":false,"pushed_at":null,"ci":null,"repaired":[],"unmergeable":null,"comment_id":null,"comment_digest":null},"changed":[],"added":{},"requested":false,"wave":null,"started_at":null,"finished_at":null,"worked_ms":0,"retries":0,"setback":null}');
INSERT INTO "tasks" VALUES('app','5',2,0,'{"project":"app","key":"5","spec":{"source":"issue","title":"Café 🙂","body":"","url":"@GITHUB@/acme/app/issues/5","labels":["ai-ready"],"closed":null,"command":null,"priority":0,"depends_on":[],"closed_blockers":{},"blocks":[],"conditions":{},"cycle_order":[],"reads":{},"writes":{},"in_base":[],"estimate_ms":null,"position":0,"origin":null,"policy":{"optional":false,"fallback":null,"max_retries":null,"timeout_ms":null,"competitive":false,"slots":null,"strategy":null}},"version":2,"stage":"implementation","hold":{"code":"cancelled","reason":"cancelled by the operator","until":null,"since":"2026-12-26T10:51:32.974076Z"},"claim":null,"dispatches":0,"counters":{"agent_failures":{},"verification_failures":0,"empty_results":0,"interruptions":0,"retries":0,"regates":0,"plan_rejections":0,"review_cycles":0,"ci_repairs":0,"comment_rounds":0,"delays":0,"idle_switches":0,"runtime_seconds":0.0},"commits":{"seed":null,"head":null,"base":null,"verified":null,"pushed":null,"theirs":null,"patch":null,"reviewed":null,"waived":null,"conflicted":[],"squash":false},"agent":null,"feedback":"","notes":[],"summary":"","last_summary":"","brief":null,"approved_text":null,"plan":"","planned_files":[],"review":null,"contest":null,"pr":null,"stack":{},"followup":{"heard":[],"owes_reply":false,"rediscovered":false,"merged_aside":false,"pushed_at":null,"ci":null,"repaired":[],"unmergeable":null,"comment_id":null,"comment_digest":null},"changed":[],"added":{},"requested":false,"wave":null,"started_at":null,"finished_at":null,"worked_ms":0,"retries":0,"setback":null}');
CREATE INDEX ix_tasks_claimed ON tasks (claimed);
CREATE INDEX ix_events_project_id ON events (project, id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('events',61);
COMMIT;
