"""Wordings: the form and anchor, what is sought (parted by ";"), the question. Model-labelled."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hierarq_hf.questions.recognising import looking_for, recognise
from hierarq_hf.questions.subjects import is_event

TABLE = """
time|a bicycle|When does a bicycle show up?
time|the whiteboard|At which point is the whiteboard on screen?
time|the waterfall|Where in the clip is the waterfall?
time|the goalkeeper|Could you tell me when the goalkeeper appears?
time|a bus|What's the timestamp of a bus?
time|the fireworks|when do the fireworks happen
time|the chef|When is the chef visible?
time|a boat|Show me the part with a boat.
time|the horse|Which part of the video has the horse?
time|the train|What time does the train come into view?
time|the bride|When do we first see the bride?
time|the logo|At what second does the logo pop up?
time|the snake|I want to know when the snake is shown.
time|the cake|Find the cake.
time|a deer|Whereabouts in this footage can I spot a deer?
time|the tower|How far into the video is the tower?
time|the deadline|When is the deadline?
time|does the shop open|When does the shop open?
time|did the man fall over|When did the man fall over?
time|the van|When does the van leave?
time|the woman|At what time does the woman disappear?
length|the fox|How long is the fox on screen?
length|the courier|For how long does the courier stay?
length|the map|How many seconds is the map shown for?
other||How much screen time does the rabbit get?
length|the sunset|How long does the sunset last?
length|the kitchen|How long is the kitchen scene?
length|the bird|How long can we see the bird?
other||What is the duration of the truck shot?
length|the visitor|How long did the second visitor remain in view?
count|a squirrel|How many times does a squirrel appear?
count|the cyclist|How often do we see the cyclist?
count|a van|How many times is a van visible?
count|someone|How many times does someone come in?
count|the logo|Count how many times the logo shows up.
count|does the door open|How frequently does the door open?
other||On how many occasions is there a bird?
other||Count the appearances of the cow.
order|the lake;the forest|Which comes first, the lake or the forest?
order|the pizza;the salad|What do we see first: the pizza or the salad?
order|the violin;the piano|Is the violin or the piano shown first?
order|the goat;the sheep|Does the goat appear before or after the sheep?
order|the boy;the girl|Who shows up earlier, the boy or the girl?
order|the bridge;the tunnel|In what order do the bridge and the tunnel appear?
order|the ship;the plane|The ship or the plane, which is first?
order|the beach;the city|Which is shown later, the beach or the city?
order|the duck;the swan|What comes last, the duck or the swan?
yes or no before|the fox;the owl|Does the fox appear before the owl?
yes or no before|the kettle;the toaster|Is the kettle shown earlier than the toaster?
yes or no before|the crowd;the stage|Do we see the crowd before we see the stage?
yes or no after|the rain;the rainbow|Does the rain come after the rainbow?
yes or no after|the bike;the bus|Was the bike seen after the bus?
other after|the interview|What comes after the interview?
other after|the goal|What happens right after the goal?
other after|the parrot|What follows the parrot?
other after|the market|After the market, what do we see?
other after|the clown|What's next after the clown?
other after|the boat|What do they show after the boat appears?
other after|the graph|What does the video cut to after the graph?
other before|the crash|What happens just before the crash?
other before|the sunset|What precedes the sunset?
other before|the tiger|What was on screen before the tiger?
yes or no|a ladder|Is there a ladder?
yes or no|any ducks|Are there any ducks in the video?
yes or no|a fire truck|Can you see a fire truck anywhere?
yes or no|a kite|Does a kite ever appear?
yes or no|anyone wearing a helmet|Is anyone wearing a helmet?
yes or no|a piano|Does this clip contain a piano?
yes or no|the moon|Is the moon visible at any point?
yes or no|any snow|Any snow?
yes or no|a police car|Did you spot a police car?
yes or no|a whale|Tell me if there is a whale.
yes or no|a camel|Do they show a camel?
yes or no|a crane|Was a crane in the footage?
overview||Summarise the clip.
overview||What happens in this video?
overview||Give me a quick overview.
overview||Can you describe the video?
overview||Walk me through what happens.
overview||TL;DR?
overview||What's going on here?
overview||Write a short summary of the footage, please.
overview||What are the main events?
overview||What is this video about?
overview||What's it mostly about?
overview||What is the main topic of the clip?
overview||What is shown for most of the video?
length||How long is this video?
other|the umbrella|What colour is the umbrella?
other|the clown|What is the clown juggling?
other|the keys|Where are the keys?
other|penguins|How many penguins are there?
other|the zebra|What does the zebra eat?
other||What is the password?
other||Who won the race?
other||When was this cathedral built?
other||Where was this filmed?
yes or no||Is there anything wrong with my golf swing?
other||How long does the recipe take?
other||Which appears earliest - the train, the bus or the ferry?
other||How many of them are there?
time|the lecturer|When does the lecturer walk out of frame?
time|the truck|what time did the truck drive off
time|the boat|When is the boat gone?
time|my bike|At what point is my bike no longer there?
time|the eiffel tower|Show me where we see the Eiffel Tower
time|the sunset|I'm looking for the part with the sunset
length|the dog in the garden|How long is the dog in the garden?
length|do the kids spend swimming|How much time do the kids spend swimming?
count|a corner kick|number of times there's a corner kick?
other before|the penalty|what led up to the penalty
yes or no|any code|Does this lecture show any code?
overview||Could you summarise the lecture for me please?
length||What's the total duration of the recording?
other||How long is the bridge?
yes or no||Is it raining?
other||Why is he laughing?
other||¿Cuándo aparece el perro?
other||What time is it on the clock?
other|entropy|What does the lecturer say about entropy?
other||What did she say at 1:30?
time|the budget|When does he mention the budget?
yes or no|thank you|Does anyone say thank you?
other||What is the old man saying?
other||What is being said?
other||Which language is spoken?
other||Please transcribe this video.
other||What does the sign say?
other||What do the subtitles say?
other||What does the man's shirt say?
other||What does it say on the whiteboard?
time|eigenvalues|Jump to the part about eigenvalues
time|the chain rule|Where does he explain the chain rule?
time|inflation|Where does inflation first come up?
time|taxes|At what point does the speaker bring up taxes?
time|the roadmap|when do they start talking about the roadmap
time|climate change|Where in the video is climate change discussed?
time|recursion|Find the part where she explains recursion
time|the error|When does the error appear?
time|the second floor|When does the second floor appear?
time|does she flip it|When does she flip it?
time|does the man cover the pot;the pot|When does the man cover the pot?
time after|the cat;the dog|When does the cat appear after the dog?
count|paris|How often is Paris mentioned?
yes or no|layoffs|Is there any mention of layoffs?
yes or no|lunch|Did anyone say anything about lunch?
other|sleep|What did Dr Li say about sleep?
other when|the door opens|When the door opens, how many people come in?
other when|the door opens|when the door opens how many people come in
other before|he serves it|What does he add just before he serves it?
other||How often should I water the plant?
other||When should I take it out?
other||How long should the dough rest?
other||What does the summary slide say?
other||Summarize the argument for a carbon tax.
other||Which time is displayed on the clock?
overview||Key takeaways?
overview||Give me the steps in order
"""


@pytest.mark.parametrize("line", TABLE.strip().splitlines())
def test_a_wording(line):
    form, sought, text = line.split("|")
    for typed in text, f"  {text.upper().rstrip('?.')} ", f"{text}\nAnswer in one word.":
        question = recognise(typed)
        read = f"{question.form} {question.anchor}".strip(), ";".join(question.sought)
        assert read == (form, sought)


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
        ("Which size should I use for now?", None, ""),
        ("What is the first thing she does after lunch?", None, ""),
        ("Who takes the last shot?", None, ""),
        ("Is the meeting at 10:30 am?", None, ""),
    ],
)
def test_a_part_of_the_video(text, window, latest):
    question = recognise(text)
    assert (question.window, question.latest) == (window, latest)
    assert question.form != "overview"


def test_options_and_instructions_do_not_reach_the_memory():
    text = "When does the dog appear?\nA. First\nB. Last\nAnswer with the option's letter."
    assert (recognise(text).focus, recognise(text).form) == ("When does the dog appear?", "other")


def test_a_description_is_looked_for_as_it_stands():
    assert (
        looking_for("a dog on a bike").subjects == looking_for("Is there a dog on a bike?").subjects
    )


@pytest.mark.parametrize(
    ("text", "ordinal"),
    [
        ("When does the second visitor arrive?", 1),
        ("When does the van appear for the third time?", 2),
        ("When is the last quarter first mentioned?", 0),
        ("When does the second floor appear?", None),
        ("How long does the sunset last?", None),
    ],
)
def test_which_appearance_is_meant(text, ordinal):
    assert recognise(text).ordinal == ordinal


@pytest.mark.parametrize(
    ("subject", "happens"),
    [
        ("a person opens a closet", True),
        ("a man running", True),
        ("he has tried the stew", True),
        ("a door opens", True),
        ("the frying pan", False),
        ("the playing cards", False),
        ("a man with a hat", False),
        ("a red bus", False),
    ],
)
def test_an_event_is_told_from_a_thing(subject, happens):
    assert is_event(subject) == happens


@given(
    st.lists(st.sampled_from(sorted({*TABLE.replace("|", " ").split(), ",", "1:30"})), min_size=1)
)
def test_any_words_give_a_question_with_the_subjects_that_its_form_needs(words):
    question = recognise(" ".join(words))
    assert all(question.sought) and len(question.subjects) <= 2
    assert len(question.subjects) >= {"order": 2, "time": 1, "count": 1}.get(question.form, 0)
    assert question.subjects or not question.anchor
