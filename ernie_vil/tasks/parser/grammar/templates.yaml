# Sentences with their graphs, one to a line, written by a language model.
# `generating.py` explains the notation.
negation: |
  <creature a> (is not|isn't|not|who is not|that is not|who isn't|is no longer|was not|is clearly not) !a~b:<acts+ing> (<anything b>|the b:<thing>)
  <creatures a> (are not|aren't|not|that are not|who are not|were not) !a~b:<acts+ing> (<objects b>|the b:<thing>)
  <creature a> (is not|isn't|not|that isn't|who is not|is no longer) a~b:(<stays+ing>|<moves+ing>) !a>b:(<at>|<through>) <spot b>
  <creatures a> (are not|aren't|not|do not appear to be) a~b:(<stays+ing>|<moves+ing>) !a>b:(<at>|<through>) <spot b>
  (<creature a>|<object a>) (does not|doesn't|did not|didn't|cannot|can't|will not|won't|never seems to) !a~b:(<acts>|<borders>) (the|the|a) <adj b> b:(<thing>|<big>|<being>)
  <creatures a> (do not|don't|cannot|never|did not) (!a~b:<acts> the b:<thing>|a~b:<stays> !a>b:<at> <spot b>)
  <creature a> (never|no longer) (!a~b:<acts+s> <anything b>|a~b:<stays+s> !a>b:<at> <spot b>)
  <someone a> (is not|isn't|not|who is not|who isn't|, not|is no longer) !a~b:wearing (a <adj b> !b:<garment>|(|any) !b:<garments>) (||, <does a c>)
  <someone a> (does not|doesn't|never seems to) !a~b:(wear|have|carry) (a !b:(<garment>|<item>)|(|any) !b:<garments>)
  <someone a> (a>c:in=wear <clothing c>|a>c:with=? <trait c>) (is not|isn't) (!a~b:<acts+ing> the b:<thing>|!a~b:(holding|carrying) a !b:<item>)
  <several a> a:<human+pl> (are not|aren't|not) !a~b:wearing (|any) !b:(<garments>|<garment+pl>)
  <subject a> (does not|doesn't|does not appear to) !a~b:(have|contain|include) (a !b:(<part>|<thing>)|any (|visible) !b:(<parts>|<stuff>|<thing+pl>))
  (<subject a>|<spot a>) (|that|which) !a~b:has no (|||visible|b.<colour>) !b:(<part>|<parts>|<stuff>|<thing+pl>|<seen_many>)
  (<objects a>|<creatures a>) !a~b:have no !b:(<part+pl>|<parts>|<stuff>)
  (<subject a>|<spot a>) !a>b:with no (|||b.<quality>) !b:(<part>|<parts>|<stuff>|<thing+pl>|<being+pl>|<seen_one>) (||||in sight|at all|on it|in it)
  (<subject a>|<spot a>) !a>b:without=with (a !b:(<part>|<thing>)|(|any) !b:(<parts>|<stuff>|<thing+pl>|<being+pl>))
  <subject a> (!a>b:without=with (a|)|!a>b:with no) !b:(<part>|<stuff>|<item>) (<is_placed a c>|<where a c>)
  <someone a> (!a>b:without=with (a|his|her)|!a>b:with no) !b:<garment> (<does a c>|<doing a c>|is <doing a c>)
  <creature a> (<does a c>|<doing a c>) (!a>b:without=with a|!a>b:with no) !b:(<garment>|<item>)
  (<subject a>|<spot a>) (!a>bc:without=with (|any)|!a>bc:with no|!a~bc:has no) !b:(<parts>|<stuff>|<thing+pl>) (or|or|and no|nor) !c:(<parts>|<stuff>|<thing+pl>)
  <subject a> (!a>bc:with|!a~bc:has) neither (a|) !b:(<part>|<thing>) nor (a|) !c:(<part>|<thing>)
  <subject a> (a>bc:with=?|a~bc:has) <feature b> (but|and|, but) no !c:(<part>|<parts>)
  <subject a> (a>bc:with=?|a~bc:has) no !b:(<part>|<parts>) (but|and|, only|, just) <feature c>
  <someone a> (a~bc:wearing|a~bc:wears|is a~bc:wearing) <clothing b> (but no|and no|but not a|, not a|instead of a|rather than a) !c:<garment>
  <creature a> (a~bc:<acts+s>|a~bc:<acts+ing>|is a~bc:<acts+ing>) <object b> (, not|but not|and not|instead of|rather than) a !c:<thing>
  <subject a> (!a~b:lacks=have|!a~b:lacking=have|is !a~b:missing=have|!a~b:missing=have) (a !b:<part>|its !b:<part>|!b:<parts>)
  <spot a> (|is) (devoid|free|empty|clear) !a>b:of=have !b:(<stuff>|<being+pl>|<vehicle+pl>|<thing+pl>)
  there (is no|isn't a|is not a|isn't any|is not a single|was no|'s no) (|||a.<colour>) !a:(<thing>|<being>|<stuff>) (<where a b>|<where a b>|<in_picture>|)
  there (are no|aren't any|are not any|were no|are no other|are no visible) !a:(<thing+pl>|<being+pl>|<seen_many>) (|or !c:<being+pl> c?b) (<where a b>|<where a b>|<in_picture>)
  no (|||a.<colour>) !a:(<thing+pl>|<being+pl>|<seen_many>) (|are|are visible|can be seen) <where a b>
  no !a:<being+pl> (are <doing a b>|<do a b>|<doing a b>)
  no !a:(<being>|<thing>) (<is_placed a b>|is (visible|present|in sight) (|<in_picture>))
  (no !a:one|!a:nobody) (is <doing a b>|is <where a b>|<does a b>)
  none of the a:<being+pl> (is|are) (!a~b:<acts+ing> <anything b>|!a.<state>|!a>b:<at> <spot b>)
  neither the a:<being> nor the b:<being> is (!ab~c:<acts+ing> <anything c>|!ab.<state>)
  <the_picture> (does not (show|contain|include) any|(shows|contains|has) no) !a:(<being+pl>|<vehicle+pl>|<stuff>) (|or !b:(<thing+pl>|<being+pl>))
  the a:(<thing>|<big>|<being>|<stuff>) (is not|isn't|is no longer|was not|does not look|is not very|is not yet|is never) !a.(<state>|<state>|<colour>|<quality>) (||||at all|yet|anymore)
  the a:(<thing+pl>|<seen_many>) (are not|aren't|were not|don't look) !a.(<state>|<colour>|<quality>)
  <subject a> (that|which) (is not|isn't) !a.(<state>|<colour>) (|<is_placed a b>)
  the a:(<thing>|<big>) <where a b> (is not|isn't) !a.(<state>|<colour>)
  the a:(<thing>|<garment>|<big>) is (a.(<state>|<colour>) (, not|but not|and not|rather than) !a.(<state>|<colour>)|not !a.(<state>|<colour>) (but|, but|; it is) a.(<state>|<colour>)|neither !a.<state> nor !a.<state>)
  <creature a> (is not|isn't|is no longer|not) !a.(<stays+ing>|<moves+ing>)
  (<subject a> (is not|isn't|is no longer|not)|(<objects a>|<creatures a>) (are not|aren't)) !a>b:<at> <spot b>
  <subject a> is (a>b:<at> <spot b> (, not|but not|and not) !a>c:<at> <spot c>|not !a>b:<at> <spot b> but a>c:<at> <spot c>)
  <creature a> a~bc:(<stays+s>|<stays+ing>) a>b:<at> <spot b> (, not|and not|rather than|instead of) !a>c:<at> <spot c>
  <creature a> (<does a b>|is <doing a b>) (but|and|, but) (is not|isn't|he is not|she is not|it is not) (!a~c:<acts+ing> the c:<thing>|!a~c:wearing a !c:<garment>|!a.<state>)
  <creature a> is not !a~b:<acts+ing> the b:<thing> (but|, but is|; it is|and is) <doing a c>
  <creature a> (<does a b>|is a.<stays+ing>) (while|and|, but|but) <creature c> (is not|isn't) !c~d:<acts+ing> <anything d>
  <creature a> (is not|isn't) !a~b:<acts+ing> the b:<thing> (while|and|, but) <creature c> <does c d>
  <plain> (, with|with|and|, but) no !z:(<being+pl>|<vehicle+pl>) (in sight|around|nearby|visible)
  a:(it|he|she) (!a~b:has no !b:(<part>|<parts>)|(does not|doesn't) !a~b:have a !b:<part>|(is not|isn't) !a.<state>|(is not|isn't) !a~b:wearing a !b:<garment>|is not !a~b:<acts+ing> the b:<thing>)
  a:they (!a~b:have no !b:<parts>|(are not|aren't) (!a.<state>|!a~b:wearing !b:<garments>|!a>b:<at> <spot b>))
  <creature a> (has not|hasn't|has never|has not yet) !a~b:<participles> the b:<thing>
  the a:(<item>|lamp|light|television|stove|screen) (is not|isn't) !a.(on|off|plugged_in|in_use|upright)
  the a:(<thing>|<being>) (is not|isn't) a~b:(attached|tied|connected|fixed) !a>b:to the b:<big>
  the a:(<thing>|<being>) (is not|isn't) (being|) b~a:<participles> !b>a:by= the b:<being>
  (<subject a>|<spot a>) (,|) (!a>b:with not (a single|one)|!a>b:without=with (a single|even one)) !b:(<part>|<thing>|<being>) (||in sight|on it|in it)
  not (a single|one) !a:(<thing>|<being>) (|is|can be seen) <where a b>
  <creature a> (<does a b>|is <doing a b>) without (|even) (!a~c:(<acts+ing>|using|touching) (<anything c>|the c:<thing>)|a~c:looking !a>c:at the c:<thing>|!a.(<stays+ing>|looking))
  <creatures a> (<do a b>|are <doing a b>) , (neither|none|neither of them|none of them) (!a~c:(wearing|holding|carrying) a !c:(<garment>|<item>)|!a.<stays+ing>)
  (the a:(<thing>|<big>) (has not|hasn't|has never)|the a:<thing+pl> (have not|haven't)) (|yet) been !a.(<participles>|lit|used|cut)
  a a:<food> (made|served|baked|cooked|prepared) !a>b:without=with !b:(<stuff>|<food+pl>) (|<is_placed a c>)
  (<subject a>|<spot a>) (|is a.(bare|empty|quiet|deserted)) (:|,|-) no !b:(<thing+pl>|<being+pl>) a?b , no !c:(<thing+pl>|<stuff>) a?c (|, nothing)
  (<object a>|<spot a>) with nothing (on it|in it|inside|on top|around it)
  (|<plain> (,|and|, but)) (the !z:(<thing>|<being>) is|!z:<being+pl> are) (nowhere to be seen|nowhere in sight|absent|not visible|not present|not shown)
  (<subject a>|<spot a>) (a~bc:holds|a~bc:contains|a~bc:has) b:<thing+pl> (but not any|but no|, but not a single) !c:<thing+pl>
  <someone a> (who|that) !a~bc:(has|wears) neither (a|) !b:(<garment>|<person_part>|hair) nor (a|) !c:(<garments>|<person_parts>) <does a d>
  <creature a> <does a b> !a>c:with=have (its|his|her|the) !c:(<item>|<garment>) nowhere (to be seen|in sight)
  # These deny nothing.
  <creature a> is not (only|just) <doing a b> but (also|) <doing a c>
  the a:<thing> is not (only|just) a.<quality> but also a.<colour>
  a a.no_(parking|entry|smoking|swimming|fishing) a:sign <where a b>
  <subject a> (is|stands|sits) not far a>b:from=near <spot b>
  <creature a> <does a b> (without a care|with no hurry|without pause|, not surprisingly|, no doubt)

description: |
  <the_picture> <shows> <plain> <end>
  <the_picture> <shows> <plain>
  <the_picture> <shows> (<subject a>|<objects a>|<creatures a>|<spot a>) (|<where a b>) <end>
  <the_picture> <shows> <spot a> a>b:with=? <objects b>
  <the_picture> <shows> a <moody> (scene|moment|view|setting) (of|with|featuring|where we see) <plain>
  (a|a|this is a|it is a|<the_picture> is a|here is a|) (|||black and white|<moody>|blurry|close-up|aerial|color|vintage|wide|detailed|old) <medium> (of|of|of|showing) <plain>
  (a|a|an|) (||close up|close-up) <medium> of (<subject a>|<objects a>|<creatures a>) <where a b>
  (<in_picture> ,|in this <picture>|) (we|you|one) (can see|see|can observe|can spot) (<plain>|<subject a> <where a b>)
  (<in_picture> ,|<in_picture>) <plain>
  <plain> <in_picture>
  <plain> <flourish>
  the (main|central|primary) (subject|focus|figure|element) (of <the_picture>|) is (<subject a> (|<where a b>)|<creature a> <doing a b>|<subject a> a>b:with=have <feature b>) <end>
  <opening> there (is <subject a>|are <objects a>|are <creatures a>) (<where a b>|) <end>
  <opening> <subject a> <is_placed a b> <end>
  <opening> <creature a> (<does a b>|is <doing a b>|is seen <doing a b>|can be seen <doing a b>) <end>
  <opening> <creatures a> (<do a b>|are <doing a b>|can be seen <doing a b>) <end>
  <opening> <subject a> (takes center stage|dominates the frame|commands attention|catches the eye|stands out|is visible|can be seen|completes the picture) <end>
  b>a:(on|in|near|beside|behind|under|above|next_to|in_front_of) the a:(<big>|<place>|<thing>) (,|,|) (there is <subject b>|there are <objects b>|we see <subject b>|<subject b> (is visible|can be seen)) <end>
  b>a:(on|in|near|beside|behind|under|above|next_to|in_front_of) the a:(<big>|<being>) (, <subject b> b~a:(stands|sits|rests)|b~a:(stands|sits|rests|hangs) <object b>) <end>
  b>a:(to_the_left_of=at_the_left_of|to_the_right_of=on_the_right_side_of) the a:(<big>|<being>|<thing>) , (there is|there 's|we find) <subject b> <end>
  b>a:in the a:background , (there is <subject b>|there are <objects b>|<objects b> (are visible|can be seen)|<det> <look b> b:<big> (is visible|can be seen)) <end>
  the a:(<thing>|<big>|<animal>|<garment>) is (<qualities a>|<hues a>) <end>
  the a:(<thing+pl>|<parts>|<landmark+pl>) are (<qualities a>|<hues a>) <end>
  the a:(<vehicle>|<building>|<animal>|<item>) (a~b:has|a~b:features=have|a~b:boasts=have|a~b:sports=have) <feature b> <end>
  the a:(<vehicle>|<building>|<animal>|<item>) (a~bc:has|a~bc:features=have|is <qualities a> (,|) a>bc:with=have|is <qualities a> and a~bc:has) <feature b> and <feature c> <end>
  (the|a) a:(<vehicle>|<building>|<animal>) , (a>b:with=have its <look b> b:(<part>|<parts>)|<hues a>|a>bc:with=have its <look b> b:<part> and <look c> c:<parts>) , (<is_placed a d>|stands out|dominates <the_picture>|is the focal point) <end>
  the a:(<vehicle>|<building>|<animal>) a>b:'s=have (b:<part> is|b:<parts> are) (<qualities b>|<hues b>) <end>
  <subject a> <is_placed a b> , a>c:its=have <look c> c:(<part>|<parts>) (catching the light|gleaming|standing out|adding <abstract> to <the_picture>|clearly visible)
  <subject a> <is_placed a b> , its a.<colour> (color|hue|paint) (contrasting with|standing out against|complementing|echoing) the (surroundings|<look c> c:(<big>|<place>))
  <someone a> , (a~b:dressed=wear a>b:in=wear|a~b:clad=wear a>b:in=wear|a~b:wearing|a~b:donning=wear|a~b:sporting=wear) <clothing b> , (<does a c>|is <doing a c>) <end>
  (the a:<human>|a:(he|she)) (is a~bc:dressed=wear a>bc:in=wear|is a~bc:wearing|a~bc:wears) <clothing b> (and|, paired with|along with) <clothing c> <end>
  (the a:<human>|a:(he|she)) (a~bcd:wears|is a~bcd:wearing) <clothing b> , <clothing c> (,|) and <clothing d>
  (the a:<human>|a:(he|she)) a~b:has <trait b> (|and (is a~c:wearing|a~c:wears) <clothing c>|and is <doing a c>) <end>
  the a:sky (|above|overhead) is (a|) a.<weather> (|a.blue) (|, (dotted|scattered|filled) b>a:with=in (|b.fluffy|b.wispy) (|b.white|b.gray) b:clouds) <end>
  the a:(<place>|<building>|<big>) is (b~a:surrounded|b~a:lined|b~a:flanked|b~a:bordered|b~a:shaded) b>a:by= <adj b> b:(<landmark+pl>|<building+pl>) <end>
  <subject a> a~b:stands (|a.tall) a>b:against (|the backdrop of) a b.<weather> (|b.blue) b:sky <end>
  a:it (a~b:has|a~b:has|a~b:features=have|also a~b:has|appears to a~b:have) <feature b> <end>
  a:it (a~bc:has|is <qualities a> (,|) a>bc:with=have|is <qualities a> and a~bc:has) <feature b> and <feature c>
  a:it (is|is|'s|looks|appears|appears to be|seems) (<qualities a>|<qualities a>|<hues a>) <end>
  a:it (<is_placed a b>|<does a b>|is <doing a b>|is b~a:(surrounded|covered|followed|pulled) b>a:by= <objects b>) <end>
  (|||<opening>) a:(he|she) (<does a b>|is <doing a b>|'s <doing a b>|appears to be <doing a b>|is <where a b>|is a.<stays+ing>|a~b:wears <clothing b>|is a~b:wearing <clothing b>) <end>
  a:(he|she) (<does a b> and <does a c>|is <doing a b> (and|while) <doing a c>|a~b:holds <object b> b?c in a>c:(his|her)=have c:hand)
  (|||<opening>) a:they (<do a b>|are <doing a b>|are <where a b>|are (|all|both) <qualities a>|a~b:have <look b> b:<parts>|are a~b:wearing <adj b> b:<garments>) <end>
  a:(its|their) a>b:=have (b:<part> is|b:<parts> are) (<qualities b>|<hues b>|<where b c>) <end>
  a:(his|her|their) a>b:=have (b:(<item>|<person_part>|<garment>|<vehicle>|hair) is|b:<person_parts> are) (<qualities b>|<where b c>) <end>
  a:(his|her|their) a>b:=have (|b.<manner>) b:<being> (<does b c>|is <doing b c>|b~a:<acts+s> (him|her|them))
  (<creature a> (a~b:<stays+s>|is a~b:<stays+ing>|a~b:<moves+s>)|<object a> (a~b:(stands|sits|rests|hangs)|is)) a>b:(beside|behind|near|next_to|above|under|in_front_of|on|around) b:(it|it|him|her|them) <end>
  (<creatures a> (a~b:<stays>|a~b:<moves>|are a~b:<stays+ing>)|<objects a> (are|a~b:(stand|hang|grow))) a>b:(beside|behind|near|above|below|around|on) b:(it|it|him|her|them)
  (<creature a> (a~b:<acts+s>|is a~b:<acts+ing>)|<creatures a> a~b:<acts>) b:(it|him|her|them)
  a>b:(beside|behind|near|next_to|above|below|in_front_of|around|inside) b:(it|him|her|them) (,|) (there is <subject a>|is <subject a>|are <objects a>|<subject a> a~b:(stands|sits|rests)) <end>
  (<object a> (a~c:(hangs|rests|sits)|is)|a:<stuff> a~c:<appears+s>) a>c:(on|from|in|around|near) b:(its|his|her|their) b>c:=have c:(<part>|<person_part>)
  <someone a> a>b:in=wear <clothing b> (<does a c> and <does a d>|is <doing a c> and <doing a d>)
  <creature a> a~b:<stays+s> a>b:<at> <spot b> a?c b?c <at> <spot c> and a~d:<acts+s> <anything d>
  <creature a> and <creature b> (<do ab c>|are <doing ab c>) <end>
  the (|overall|general) <mood> (of <the_picture>|) (is|feels|seems|appears) (<moody>|<moody> and <moody>|one of <abstract>|one of <abstract> and <abstract>) (|<flourish>)
  (overall ,|in summary ,|altogether ,|) <the_picture> (conveys|evokes|exudes|has|creates|radiates|gives off|captures) (a <moody> (|and <moody>) <mood>|a (sense|feeling|moment) of <abstract> (|and <abstract>)|the (essence|spirit|beauty) of (everyday life|nature|the season|city living))
  (it is|it 's|this is|it appears to be|it seems to be) a <moody> (day|scene|moment|afternoon|evening|snapshot of daily life|sight) (|<flourish>)
  the (lighting|composition|color palette|perspective|contrast|framing|focus|angle) (is <moody>|(adds|brings|lends) <abstract> to <the_picture>|(creates|suggests) a <moody> <mood>)
  <the_picture> (is|was|appears to be) (taken|shot|captured) (from (above|below|a low angle|a high angle|a distance|the side)|at (night|dusk|eye level)|during the day|in black and white) (|<flourish>)
  a:(he|she|they) (a~b:<acts+s>|is a~b:<acts+ing>|a~b:(smiles|looks|waves|points|stands|sits) a>b:(at|beside|behind|next_to)) b:(it|him|her|them)
  (the a:<animal>|a:it) (<does a b>|a~b:has <feature b>) (,|) (and|while) a>c:its=have (c:<animal_part> is|c:<animal_parts> are) <qualities c>
  (the a:<human>|a:(he|she)) <does a b> (,|) (and|while) a>c:(his|her)=have (c:(hair|<garment>) is|c:<person_parts> are) <qualities c>
  <subject a> a~b:(sits|stands|rests) a>b:(in_the_middle_of=in_middle_of|in_the_center_of=in_center_of|on_top_of|at_the_edge_of=on_edge_of) <spot b>
  (a|a|this is a|<the_picture> is a) <shot> (,|) (|<shot>) (<medium>|screenshot|still|frame) (of|of|showing|captures|shows) <plain>
  in this <shot> <picture> , <plain>
  <the_picture> (was|is) (likely|probably|apparently|) (taken|shot|captured) (in <season>|during <season>|indoors|outdoors|at midday) (|, (as|since|because) <plain>)
  <subject a> (occupies|takes up|fills|dominates) (the (left|right|lower|upper|top|bottom) (half|side|third|portion|part)|most|much|the center) of (<the_picture>|the frame) (|, and <subject b> <is_placed b c>)
  the ?(background|foreground) is (|slightly|softly) (?blurred|?blurry|out of focus) (|<flourish>)
  (**|**|- **|* **|) <heading> (: **|** :|:) (<plain>|<subject a> (|<where a b>)|<spot a>|<objects a>)
  (the a:<human>|<someone a>) , (who (appears|seems|looks) to be|likely|probably) in (his|her|their) (|early|late) (teens|twenties|thirties|forties|fifties|sixties) , (<does a b>|is <doing a b>|a~b:wears <clothing b>)
  (the a:(<animal>|<vehicle>|<human>)|a:(it|he|she)) is (?facing|?looking|?heading|?turned) (left|right|forward|away|to the left|to the right|towards the viewer) <end>
  the a:(<being>|<vehicle>) a>b:'s=have b:(<animal_part>|<vehicle_part>|tongue) is <qualities b> , and a>c:its=have c:(<animal_part>|<vehicle_part>) is <qualities c>
  (the|a) (|a.<colour>) a:(sign|banner|label|poster|plaque|screen) (|<where a b>) (reads|says|that reads|reading|with the words|displays the words) <quoted>
  the a:(words|text|letters) <quoted> (is|are) a~b:(printed|written|painted) a>b:on the b:(<thing>|<big>)
  a:they (appear|seem) to be ?(friends|colleagues|related|siblings|tourists|a_couple)
  # Here the picture is a thing.
  a a.(framed|<size>|<quality>) a:(picture|photo|painting|photograph|portrait) (a~b:(hangs|hanging|sits|leans)|is|) a>b:(on|above|against) <det> <adj b> b:(wall|<furniture>)
  <someone a> (a~b:(holds|holding|hangs|frames)|a~b:(looks|looking|points) a>b:at) a (|b.framed|b.old) b:(picture|photo|photograph)

alt_text: |
  <plain> <suffix>
  <plain> <suffix>
  <plain> <suffix>
  <plain> <suffix>
  <plain> <suffix> <suffix>
  <prefix> <plain> (|<suffix>)
  <plain>
  <plain> (||@<site_start><site_end>) <hashtags>
  <plain> <hashtags>
  <hashtags> <plain> (|<hashtags>)
  (<credit>|<credit>|[ <credit> ]|<hashtags>|<stock> (|<number>)|(Image|Photo|ID) <number>|<source>|(Click|Tap) (here|to enlarge|for more)|All rights reserved)
  (|||(Tags|Keywords|Tagged|Filed under) :) <keyword a> , <keyword b> , <keyword c> (|, <keyword d>|, <keyword d> , <keyword e>|, <keyword d> , <keyword e> , <keyword f> , <keyword g>)
  (<keyword a> ¦ <keyword b> ¦ <keyword c>|<keyword a> ; <keyword b> ; <keyword c> ; <keyword d>|<keyword a> , <keyword b> , <abstract> , <keyword c> , <keyword d> , (outdoors|closeup|nobody|horizontal|copy space))
  <keyword a> <keyword b> <keyword c> <keyword d> <keyword e> (|<keyword f>|<keyword f> <keyword g>)
  <credit> (|on <source>)
  (|a.<colour>|a.<quality>) a:(<thing>|<animal>) (?isolated|) a?b on (a|) b.<colour> b:background <suffix>
  <plain> (,|,|-) <jargon> (|, <jargon>|, <jargon> , <jargon>)
  <jargon> (|, <jargon>|, <jargon> , <jargon>)
  (<dateline>|<city> [ <agency> ] -) <plain> (||on <date>)
  <dateline> <plain> (||on <date>)
  (<dateline>|) <creature a> <does a b> on <date> in ?<city> (|, ?<city>)
  <plain> (on|,|-) <date> (|<suffix>)
  ((|Flat|Cartoon|Hand drawn|3D|Watercolor) (|Vector) (illustration|icon|drawing|render|rendering|clipart|sketch) of|(Image|Search) (result|results) for|(Portrait|Close up|Top view|Side view|Rear view|Aerial view|Cropped shot) of) <plain> (||<suffix>)
  (|a.<quality>) (|a.<colour>) a:(<garment>|<garments>|<furniture>|<item>) (|a>b:with=? b:<parts>) (|<dash> a.<colour>) (,|<dash>) <offer> (|(,|¦) <offer>)
  (|Top|The) <digit>(|0|5) (Best|Amazing|Easy|Cheap|Must-Have|Stunning) (|a.<quality>) a:(<thing+pl>|<garments>|<building+pl>) (||You Will Love|You Need|to Buy|Ever|a>b:for b:<being+pl>) (|in 202<digit>|of 201<digit>) (||[ (Reviewed|Updated|With Pictures) ])
  <plain> (|again|today|this morning|right now) (lol|haha|omg|so cute|love it|xx|tbt) (|<hashtags>)
  (my|our) (|a.<size>) a:<being> <doing a b> (|again|today) (|lol|haha) (|<hashtags>)
  (|File :) <plain> (.jpg|.JPG|.png|.jpeg) (|<dash> <source>)

names: |
  (<creature a> (a~b:<stays+s>|a~b:<stays+ing>)|<creatures a> (a~b:<stays>|a~b:<stays+ing>)) a>b:(in|at|near|outside|in_front_of|by|on) <landmark_name b> (||||<suffix>)
  (<creature a> (a~b:<moves+s>|a~b:<moves+ing>)|<creatures a> a~b:<moves>) a>b:<through> <landmark_name b>
  (<subject a>|<objects a>|a:<stuff>) a>b:(in|at|near|outside|in_front_of|over|on|under) <landmark_name b> (||||<suffix>)
  (<creature a>|a a:<vehicle>) a~b:(visits|passes|crosses|approaches|leaves|enters|photographs|overlooks) <landmark_name b>
  <landmark_name a> (|is|at night|at dusk|in winter) (|a>b:in b:<city>|a>b:(behind|under|near) <spot b>) (||<suffix>)
  (a|) (view|<medium>) of <landmark_name a> (|at night|a>b:in b:<city>)
  (|President|Dr.|Actor|Singer|Senator) a:(<male_name>|<female_name>)_<surname> (<does a b>|<doing a b>|a~b:(speaks|arrives|poses) a>b:at <landmark_name b>) (|||<suffix>)
  (<subject a>|<objects a>|<creatures a>) a>b:(on|in|by|near|at) <landmark_name b> (|a?c b?c in c:<city>)
  a:(snow|fog|sunlight|mist|rain) a~b:(covers|fills|surrounds|hides) <landmark_name b> (|a?c b?c in c:<city>)
  <landmark_name a> (a~b:<appears+s> a>b:<at> <spot b>|is (a.<colour>|a.<state>)|a~b:has <feature b>)
  <det> a.<name_start>_(Cross|Army|Star|Guard|Line|Sox|Bull|Navy|Airways) a:(<vehicle>|<garment>|<item>|<person>) <where a b>
  # The same words in lower case are no name.
  (<subject a> a>b:<at>|<creature a> a~b:<moves+s> a>b:<through>|) <det> b.(<colour>|<size>|old|new) b:(house|lake|river|sea|bridge|tower|castle|wall|forest|gate|<building>)

verbs: |
  <creatures a> <do a b>
  <creatures a> <do a b>
  <creatures a> a~b:(<stays>|<moves>) a>b:(<at>|<through>) <spot b>
  <creature a> <does a b>
  <creature a> <does a b>
  (|a.<colour>|a.<size>) a:<being> <does a b>
  <creatures a> <do a b> (and <do a c>|(while|as|and) <creature c> <does c d>)
  <creature a> <does a b> (and <does a c>|(while|as|and) <creatures c> <do c d>)
  <someone a> (a>b:in=wear <clothing b>|a>b:with=? <trait b>) <does a c>
  <several a> a:<human+pl> a>b:in=wear <adj b> b:<garment+pl> <do a c>
  <creature a> and <creature b> <do ab c>
  (<creature a> a.(<stays+s>|<moves+s>)|<creatures a> a.(<stays>|<moves>)) (|<adverb>|<adverb>|outside)
  <det> <adj a> a:<vehicle> a~b:<moves+s> a>b:<through> <spot b>
  <several a> <adj a> a:<vehicle+pl> a~b:(<moves>|park|wait|stop|anchor|idle) a>b:(<through>|<at>) <spot b>
  <det> <adj a> a:(<item>|<landmark>|<building>|<place>) a~b:(<appears+s>|<appears+s>|<moves+s>) a>b:(<at>|<through>) <spot b>
  <several a> <adj a> a:(<item+pl>|<landmark+pl>|<food+pl>|clouds|leaves|waves|lights|flames|shadows|vines) a~b:(<appears>|<appears>|<moves>) a>b:(<at>|<through>) <spot b>
  a:(snow|water|smoke|steam|rain|fog|sunlight|ivy|traffic|dust) a~b:(<appears+s>|<moves+s>) a>b:<through> <spot b>
  <several a> <adj a> a:(<landmark+pl>|<building+pl>|<item+pl>) a~b:<borders> <spot b>
  <det> <adj a> a:(<landmark>|<building>) a~b:<borders+s> <spot b>
  <creatures a> a~b:<noun_verbs> a>b:(<through>|<at>) <spot b>
  (a|a|one) (|a.<colour>|a.<size>) a:(<being>|<vehicle>) a~b:<noun_verbs+s> a>b:(<through>|<at>) <spot b>
  (a|a|the) a:<human> a~b:(<acts+s>|<noun_acts+s>) (a|a|the) b:<thing>
  (|the|a.<count>) a:<being+pl> a~b:(<acts>|<noun_acts>) b:(<thing+pl>|<seen_many>|<stuff>) (||<where a c>|and a~c:(<acts>|<noun_acts>) c:(<thing+pl>|<seen_many>))
  a:(<seen_many>|<item+pl>|<landmark+pl>) a~b:(<borders>|light|brighten|frame|dot) the b:(<place>|<big>|sky)
  <creature a> a~b:<noun_acts+s> (b:<thing+pl>|b:<stuff>|<object b>) (|(while|as|and) (<creatures c> <do c d>|<creature c> c~d:<noun_acts+s> <object d>))
  (the|a) a:<human> and (|a|the) b:<human> ab~c:(<acts>|<noun_acts>) c:(<thing+pl>|<seen_many>) (|<where ab d>)
  <creature a> <does a b> (and|while|as) a>c:(his|her)=have c:<being> c~d:(<acts+s>|<noun_acts+s>) <object d>
  # The same words as nouns.
  (|a.<count>) ?(water|rain|paint|tire|tree|window|street|flower) a:(drops|marks|branches|panes|lights|pots|spots|stains) a>b:(on|in|near) <spot b>
  <creature a> <does a b> a?c b?c near <several c> c:(swings|slides|steps|rocks|plants|drinks|signs|waves|trains|flies|skis|benches|tracks)
  (a pair of|some|the) ?(dog|cat|horse|bird|baby|train|ski) a:(toys|bowls|tracks|treats|feeders|shoes|prints|houses|beds) <where a b>
