"""A table of wordings: the kind, the subjects parted by ";", and the question. Model-labelled."""

import pytest

from hierarq_hf.questions.recognising import looking_for, recognise
from hierarq_hf.questions.wordings import Kind

TABLE = """
when|a bicycle|When does a bicycle show up?
when|the whiteboard|At which point is the whiteboard on screen?
when|the waterfall|Where in the clip is the waterfall?
when|the goalkeeper|Could you tell me when the goalkeeper appears?
when|a bus|What's the timestamp of a bus?
when|the fireworks|when do the fireworks happen
when|the chef|When is the chef visible?
when|a boat|Show me the part with a boat.
when|the horse|Which part of the video has the horse?
when|the train|What time does the train come into view?
when|the bride|When do we first see the bride?
when|the logo|At what second does the logo pop up?
when|the snake|I want to know when the snake is shown.
when|the cake|Find the cake.
when|a deer|Whereabouts in this footage can I spot a deer?
when|the tower|How far into the video is the tower?
when or content|the deadline|When is the deadline?
when or content|the shop open|When does the shop open?
when or content|the man fall over|When did the man fall over?
when gone|the van|When does the van leave?
when gone|the woman|At what time does the woman disappear?
how long|the fox|How long is the fox on screen?
how long|the courier|For how long does the courier stay?
how long|the map|How many seconds is the map shown for?
how long|the rabbit|How much screen time does the rabbit get?
how long|the sunset|How long does the sunset last?
how long|the kitchen|How long is the kitchen scene?
how long|the bird|How long can we see the bird?
how long|the truck|What is the duration of the truck shot?
how long|the visitor|How long did the second visitor remain in view?
how often|a squirrel|How many times does a squirrel appear?
how often|the cyclist|How often do we see the cyclist?
how often|a van|How many times is a van visible?
how often|someone|How many times does someone come in?
how often|the logo|Count how many times the logo shows up.
how often|the door open|How frequently does the door open?
how often|a bird|On how many occasions is there a bird?
how often|the cow|Count the appearances of the cow.
which first|the lake;the forest|Which comes first, the lake or the forest?
which first|the pizza;the salad|What do we see first: the pizza or the salad?
which first|the violin;the piano|Is the violin or the piano shown first?
which first|the goat;the sheep|Does the goat appear before or after the sheep?
which first|the boy;the girl|Who shows up earlier, the boy or the girl?
which first|the bridge;the tunnel|In what order do the bridge and the tunnel appear?
which first|the ship;the plane|The ship or the plane, which is first?
which last|the beach;the city|Which is shown later, the beach or the city?
which last|the duck;the swan|What comes last, the duck or the swan?
is before|the fox;the owl|Does the fox appear before the owl?
is before|the kettle;the toaster|Is the kettle shown earlier than the toaster?
is before|the crowd;the stage|Do we see the crowd before we see the stage?
is after|the rain;the rainbow|Does the rain come after the rainbow?
is after|the bike;the bus|Was the bike seen after the bus?
what after|the interview|What comes after the interview?
what after|the goal|What happens right after the goal?
what after|the parrot|What follows the parrot?
what after|the market|After the market, what do we see?
what after|the clown|What's next after the clown?
what after|the boat|What do they show after the boat appears?
what after|the graph|What does the video cut to after the graph?
what before|the crash|What happens just before the crash?
what before|the sunset|What precedes the sunset?
what before|the tiger|What was on screen before the tiger?
present|a ladder|Is there a ladder?
present|any ducks|Are there any ducks in the video?
present|a fire truck|Can you see a fire truck anywhere?
present|a kite|Does a kite ever appear?
present|anyone wearing a helmet|Is anyone wearing a helmet?
present|a piano|Does this clip contain a piano?
present|the moon|Is the moon visible at any point?
present|any snow|Any snow?
present|a police car|Did you spot a police car?
present|a whale|Tell me if there is a whale.
present|a camel|Do they show a camel?
present|a crane|Was a crane in the footage?
summary||Summarise the clip.
summary||What happens in this video?
summary||Give me a quick overview.
summary||Can you describe the video?
summary||Walk me through what happens.
summary||TL;DR?
summary||What's going on here?
summary||Write a short summary of the footage, please.
summary||What are the main events?
topic||What is this video about?
topic||What's it mostly about?
topic||What is the main topic of the clip?
topic||What is shown for most of the video?
length||How long is this video?
open|the umbrella|What colour is the umbrella?
open|the clown|What is the clown juggling?
open|the keys|Where are the keys?
open|penguins|How many penguins are there?
open|the zebra|What does the zebra eat?
open||What is the password?
open||Who won the race?
open||When was this cathedral built?
open||Where was this filmed?
open||Is there anything wrong with my golf swing?
open||How long does the recipe take?
open||Which appears earliest - the train, the bus or the ferry?
open||How many of them are there?
when gone|the lecturer|When does the lecturer walk out of frame?
when gone|the truck|what time did the truck drive off
when gone|the boat|When is the boat gone?
when gone|my bike|At what point is my bike no longer there?
when|the eiffel tower|Show me where we see the Eiffel Tower
when|the sunset|I'm looking for the part with the sunset
how long|the dog in the garden|How long is the dog in the garden?
how long|the kids swimming|How much time do the kids spend swimming?
how often|a corner kick|number of times there's a corner kick?
what before|the penalty|what led up to the penalty
present|any code|Does this lecture show any code?
summary||Could you summarise the lecture for me please?
length||What's the total duration of the recording?
open||How long is the bridge?
open||Is it raining?
open||Why is he laughing?
open||¿Cuándo aparece el perro?
open||What time is it on the clock?
sound||What does the lecturer say about entropy?
sound||What did she say at 1:30?
when said||When does he mention the budget?
sound||Does anyone say thank you?
sound||What is the old man saying?
sound||What is being said?
language||Which language is spoken?
sound||Please transcribe this video.
open||What does the sign say?
open||What do the subtitles say?
open||What does the man's shirt say?
open||What does it say on the whiteboard?
"""


@pytest.mark.parametrize("line", TABLE.strip().splitlines())
def test_a_wording(line):
    kind, subjects, text = line.split("|")
    for typed in text, f"  {text.upper().rstrip('?.')} ", f"{text}\nAnswer in one word.":
        question = recognise(typed)
        assert (question.kind, ";".join(question.subjects)) == (kind, subjects)


@pytest.mark.parametrize(
    ("text", "window", "latest"),
    [
        ("What is he holding at 1:30?", (90, 90), ""),
        ("Who speaks around 1:02:03?", (3723, 3723), ""),
        ("What happens at the 2 minute mark?", (120, 120), ""),
        ("What is shown between 10 and 20 seconds?", (10, 20), ""),
        ("What happens in the first minute?", (0, 60), ""),
        ("How does the video begin?", (0, 0), ""),
        ("What is the last thing shown?", None, "end"),
        ("Who is at the door now?", None, "now"),
        ("Is the van still there?", None, "now"),
        ("What is at the end of the road?", None, ""),
        ("What was popular after the 1950s?", None, ""),
        ("Does she take it out after 20 minutes?", None, ""),
        ("Is the meeting at 10:30 am?", None, ""),
    ],
)
def test_a_part_of_the_video(text, window, latest):
    question = recognise(text)
    assert (question.window, question.latest) == (window, latest)
    assert question.kind not in (Kind.SUMMARY, Kind.TOPIC)


def test_options_and_instructions_do_not_reach_the_memory():
    text = "When does the dog appear?\nA. First\nB. Last\nAnswer with the option's letter."
    assert (recognise(text).focus, recognise(text).kind) == ("When does the dog appear?", Kind.OPEN)


def test_a_description_is_looked_for_as_it_stands():
    assert (
        looking_for("a dog on a bike").subjects == looking_for("Is there a dog on a bike?").subjects
    )
